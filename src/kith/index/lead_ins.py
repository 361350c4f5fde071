"""What a piece of a table or list cannot be read without: the table's header, or the line that opens the list."""

import re
from bisect import bisect_right
from typing import NamedTuple

from kith.domain.language.sentences import sentence_around

_MAX_LENGTH = 600
_LINE = re.compile(r"^[^\S\n]*\S.*", re.MULTILINE)
_ITEM = re.compile(r"\s*(?:[-*+•–]|\d{1,4}[.)])\s")
_DELIMITER_ROW = re.compile(r"(?=.*\|)(?=.*-)[\s|:-]+")


class _Block(NamedTuple):
    # Its rows or items, without the lead-in.
    start: int
    end: int
    lead_in: str


class LeadIns:
    """The lead-ins of one text."""

    def __init__(self, text: str) -> None:
        self._blocks: list[_Block] = []
        lines = list(_LINE.finditer(text))
        at = 1
        while at < len(lines):
            line, above, after = lines[at], lines[at - 1][0].strip(), at + 1
            if "|" in above and _DELIMITER_ROW.fullmatch(line[0]):
                while after < len(lines) and _is_row(lines, after):
                    after += 1
                caption = _last_sentence(lines[at - 2][0]) if at > 1 else ""
                # A delimiter row that is padded with dashes would use up what the embedder reads.
                header = f"{above[:_MAX_LENGTH]}\n{re.sub('-+', '-', ''.join(line[0].split()))[:_MAX_LENGTH]}"
                lead_in = f"{caption}\n{header}" if caption.endswith(":") else header
                self._blocks.append(_Block(line.start(), lines[after - 1].end(), lead_in))
            elif _ITEM.match(line[0]) and (not _is_in_list(lines[at - 1][0]) or above.endswith(":")):
                while after < len(lines) and _is_in_list(lines[after][0]):
                    after += 1
                self._blocks.append(_Block(line.start(), lines[after - 1].end(), _last_sentence(above)))
            at = after

    def at(self, start: int) -> str:
        """What to put before a piece that starts here, with its line break. It is empty outside tables and lists."""
        index = bisect_right(self._blocks, start, key=lambda block: block.start)
        return f"{self._blocks[index - 1].lead_in}\n" if index and start < self._blocks[index - 1].end else ""


def _is_row(lines: list[re.Match[str]], at: int) -> bool:
    """A table goes on after a blank line, which an erasure leaves, unless another header follows."""
    line = lines[at]
    if line.start() == lines[at - 1].end() + 1:
        return "|" in line[0]
    is_header = at + 1 < len(lines) and _DELIMITER_ROW.fullmatch(lines[at + 1][0])
    return line[0].lstrip().startswith("|") and not is_header


def _is_in_list(line: str) -> bool:
    return bool(_ITEM.match(line)) or line[0] in " \t"


def _last_sentence(line: str) -> str:
    line = line.strip()
    return line[sentence_around(line, (len(line) - 1, len(line)))[0] :]
