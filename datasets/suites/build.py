"""Building a suite from any of its four sources."""

import difflib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ...core.errors import InputError
from ...core.files import StrPath, output_file
from ...core.options import keywords, listed
from ...scm import stream
from .groups import DENOMINALIZATION, DIAGNOSTICS, in_turns
from .options import OWN_SOURCES, BuildOptions
from .suite import Contents, Suite, write_suite
from .written.assemble import repeats
from .written.cf_world import read_cf_world
from .written.prompt_file import read_prompt_file, read_starter


@keywords(BuildOptions)
def build_suite(options: BuildOptions) -> Suite:
    """Build a suite of text-to-image prompts, write it to a file and open it.

    Returns:
        The suite.

    Raises:
        InputError: An argument or the source is not valid. Nothing is written.
        CheckFailed: A scene's simulation disagrees with its causal model, or the disk is full.
    """
    source, path = options.source, output_file(options.out, force=options.force)
    inputs = (Path(x).expanduser() for x in (source, *listed(options.scenes)) if x not in OWN_SOURCES)
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise InputError(f"{path} is what the suite is built from. Choose another name for the suite.")
    if source == "simulated":
        from .simulated.build import simulate_suite

        return write_suite(simulate_suite(options, options.progress), path)
    contents = _read_source(source)
    contents = replace(contents, irregularities=[*contents.irregularities, *repeats(contents.groups)])
    _check_names(contents, source)
    return write_suite(contents if options.n is None else _sampled(contents, options.n, options.seed), path)


def _read_source(source: StrPath) -> Contents:
    if source == "starter":
        return read_starter()
    path = Path(source).expanduser()
    if path.is_dir():
        return read_cf_world(path)
    if path.exists():
        return read_prompt_file(path)
    nearest = difflib.get_close_matches(str(source).casefold(), OWN_SOURCES, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise InputError(
        f"There is no file or folder {source}.{hint} "
        "Give starter, simulated, a CF-World folder or a prompt file."
    )


def _check_names(contents: Contents, source: StrPath) -> None:
    """Images are matched by name, on file systems that may ignore letter case, so no two may share one."""
    named = [(group.key, prompt.image) for group in contents.groups for prompt in group.prompts.values()]
    if not named:
        raise InputError(f"{source} has no groups. Give a source with at least one.")
    owners: dict[str, str] = {}
    for key, image in named + [(item.key, item.prompt.image) for item in contents.items]:
        if image.casefold() in owners:
            raise InputError(
                f"In {source}, {owners[image.casefold()]} and {key} would both have the image {image}. "
                "Give them ids that differ by more than letter case or punctuation."
            )
        owners[image.casefold()] = key
    keys: set[str] = set()
    for group in contents.groups:
        if group.key in keys:
            raise InputError(f"In {source}, two groups are both {group.key}. Take the / out of their names.")
        keys.add(group.key)


def _shuffled(keys: Iterable[str], seed: int) -> list[str]:
    return sorted(set(keys), key=lambda key: stream("suite sample", seed, key).random())


def _sampled(contents: Contents, n: int, seed: int) -> Contents:
    """`n` groups with their de-nominalized prompts, and up to `n` whole rules and `n` whole pairings."""
    groups = {group.key: group for group in contents.groups}
    if n > len(groups):
        raise InputError(
            f"The source has {len(groups)} groups, fewer than the {n} asked for. "
            "Leave out `n` to take them all."
        )
    chosen = {group.key for group in in_turns(groups[key] for key in _shuffled(groups, seed))[:n]}
    kept = {
        diagnostic: set(_shuffled((i.group for i in contents.items if i.diagnostic == diagnostic), seed)[:n])
        for diagnostic in DIAGNOSTICS
    } | {DENOMINALIZATION: chosen}
    items = [item for item in contents.items if item.group in kept[item.diagnostic]]
    left_out = {*groups, *(item.key for item in contents.items)} - chosen - {item.key for item in items}
    return replace(
        contents,
        groups=[group for key, group in groups.items() if key in chosen],
        items=items,
        irregularities=[odd for odd in contents.irregularities if odd.where not in left_out],
        config={**contents.config, "n": n, "seed": seed},
    )
