"""Write the reference from the declarations in the source, into docs/reference or the folder that is given.

python docs/generator
"""

import sys
from pathlib import Path

from api import python_page
from catalogue import scenes_page, tasks_page
from options import commands_page, study_page
from stored import json_page

NOTICE = "<!-- `python docs/generator` writes this page from the source. -->"
PAGES = {
    "commands.md": commands_page,
    "study.md": study_page,
    "scenes.md": scenes_page,
    "tasks.md": tasks_page,
    "json.md": json_page,
    "python.md": python_page,
}

folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "reference"
for name, page in PAGES.items():
    text = "\n\n".join(filter(None, [NOTICE, *page()]))
    (folder / name).write_text(f"{text}\n", encoding="utf-8", newline="\n")
