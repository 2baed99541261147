"""What each line of a diff is."""

from collections.abc import Iterator


def marked_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Each line after its mark: `+`, `-`, `@` for the head of a file or a hunk, or nothing.

    Only its place tells the header `--- a/x` from the removal of `-- a/x`. An edit's diff is one hunk with no head.
    """
    in_hunk = True
    for line in diff.split("\n"):
        in_hunk = line.startswith("@@") or (in_hunk and line[:1] in " +-\\")
        if in_hunk:
            yield line[:1] if line.startswith(("+", "-", "@")) else "", line
        else:
            yield "@" if line.startswith(("--- ", "+++ ")) else "", line
