"""Which files a Hugging Face name means."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from ....core.errors import CheckFailed, InputError, first_line, require
from ....core.user_code import file_hash

_MODEL_FILES = {".safetensors", ".bin", ".json", ".jinja", ".txt", ".model", ".tiktoken"}


@dataclass(frozen=True)
class Source:
    name: str
    """The Hub id, or the folder's own name."""
    location: str
    """What `from_pretrained` takes."""
    revision: str
    """The commit on the Hub, or a hash of the folder's model files after the user's label, if any."""
    local: bool

    @property
    def pin(self) -> dict[str, str]:
        """The keywords that hold `from_pretrained` to this revision."""
        return {} if self.local else {"revision": self.revision}


def resolve(name: str, revision: str | None = None, *, index: str = "config.json") -> Source:
    """Find a model in a folder, on the Hub or in the Hub's cache. `index` is a file it must have."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / index).is_file():
            raise InputError(f"{name} has no {index}. Give the folder that save_pretrained wrote.")
        folder, files = folder.resolve(), _fingerprint(folder, deep=index != "config.json")
        return Source(folder.name, str(folder), f"{revision}, {files}" if revision else files, True)
    hub = require("huggingface_hub", "hf")
    errors = require("huggingface_hub.errors", "hf")
    try:
        commit = Path(hub.hf_hub_download(name, index, revision=revision)).parent.name
    except errors.HFValidationError:
        raise InputError(f"{name} is neither a folder nor a Hub id such as owner/model.") from None
    except errors.GatedRepoError:
        raise InputError(f"{name} is gated. Accept its terms on the Hub, then run: hf auth login") from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"{name} is neither a folder nor a model on the Hub. Check the spelling; "
            "for a private model, run: hf auth login"
        ) from None
    except Exception as error:  # the HTTP library's errors share no base with the Hub's
        # Mirrors of the Hub give only a status, whether the revision or the file is missing.
        if getattr(getattr(error, "response", None), "status_code", None) == 404:
            raise InputError(
                f"The Hub has no {index} for {name} at revision {revision or 'main'}. "
                "Check the name, the kind of model and `revision`."
            ) from None
        raise cannot_fetch(name, error) from error
    return Source(name, name, commit, False)


def cannot_fetch(name: str, error: BaseException) -> CheckFailed:
    return CheckFailed(
        f"Cannot fetch {name} from the Hugging Face Hub: {first_line(error.__cause__ or error)} "
        "Check the name, the connection and HF_HUB_OFFLINE, or give a folder that holds the model."
    )


def _fingerprint(folder: Path, *, deep: bool) -> str:
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*"), *(folder.glob("*/*") if deep else ())]):
        name = path.relative_to(folder).as_posix()
        if path.is_file() and path.suffix in _MODEL_FILES and not name.startswith("."):
            digest.update(f"{name}\0{file_hash(path)}\0".encode())
    return f"sha256:{digest.hexdigest()}"
