"""Finding the move that a reply chooses, among the moves that it only mentions.

The evidence is tried from the strongest to the weakest: a label such as `Move:`, a last line that
holds only a move, a phrase such as "I will", and a lone mention. Evidence that points two ways is
refused, since asking again costs less than a move that the model did not mean. So is any
that a later sentence overrules, since it may lie in a thought whose markers we do not know.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache
from itertools import filterfalse
from typing import NamedTuple

from rainbow_envs.support.errors import IllegalMoveError
from .markup import plain, stressed, without_json, without_thoughts
from .wording import UnreadableReplyError

_ANSWER = r"(?:move|action|answer|choice|decision)"
_QUALIFIERS = r"(?:(?:my|the|your|final|best|chosen|selected|correct|corrected|legal) ){0,3}"
_LABEL = re.compile(
    rf"(?:^(?:- )?|[.,;:!?{{(\[-] ?|\b(?:so|therefore|thus|is) ){_QUALIFIERS}"
    rf"(?:{_ANSWER}(?: number)?(?: is)? ?(?:[:=]|- )|{_ANSWER}$)",
    re.MULTILINE,
)
#: What may stand between a label or a phrase and its move.
_FILLER = re.compile(
    r"(?:[\s:(\[{#]|- |no\.|\b(?:to|the|this|following|move|action|option|number|play|choose"
    r"|pick|go with|do|use|just|simply|now|therefore|instead|have to)\b){0,12}"
)
_CHOOSING = re.compile(
    r"\b(?:i(?:'ll| will| shall|'d| would)?|let's|let us) "
    r"(?:choose|chose|pick|select|play|go with|go for|decide|opt for)\b"
    r"|\b(?:going with|choosing)\b"
    rf"|\b(?:(?:my|my next|best|final|right|correct|only legal) (?:{_ANSWER}|option|play)"
    r"|the answer)(?: here| now)? (?:is|would be|will be)\b"
)
#: Unlike those above, these come before a move and never before its number.
_INTENDING = re.compile(
    r"\b(?:i(?:'ll| will| shall| must| should| have to| need to|(?:'m| am) going to)?|let's"
    r"|we (?:will|should|must)|(?:so|therefore|thus|for now),?)(?= )"
)
_PRAISE = re.compile(r" (?:is|seems|looks) (?:the |my )?(?:best|better|right|move|choice)\b")
_CORRECTION = re.compile(
    r"\b(?:actually|correction|on second thought|on reflection|scratch that|changed? my mind"
    r"|reconsider|oops|sorry|mistake|instead(?! of)|final (?:move|answer|choice|decision))\b"
    r"|\bno[,.!]|\bhmm"
)
_CONDITION = re.compile(
    r"\b(?:if|unless|whether|otherwise|later|afterwards?|next (?:turn|tick|time)|either|maybe"
    r"|perhaps|suppose|not sure|don't think|should i)\b|\?"
)
_DOUBT = re.compile(
    r"\b(?:not|no|never|cannot|avoid|than|instead of|or|could|might|may|can|consider\w*|options?"
    r"|example|illegal|bad|worse|worst|alternative\w*|except|anything but"
    r"|last move|previous|played|was|did)\b|n't"
)
_INTERJECTION = re.compile(
    r"(?:^|(?<=[.!?] ))(?:(?:but|oh|no|hmm),? )?wait ?[,.!-]+ (?!because|since|as )(?=\w)",
    re.MULTILINE,
)
_CLAUSE_ENDS = re.compile(
    r"$|\.(?!\d)|[\n,;:!?)\]}]| ?[(-]"
    r"| (?:because|since|as|to|so|for|now|instead|here|this|again|rather|which|and|or|then)\b"
)
_JOINER = re.compile(r"(?:[ ,;/&+(]|\b(?:or|and|then|maybe|perhaps|else|possibly)\b){1,12}")
_REMARK = re.compile(
    r" (?:is|would|needs|has|can|will) (?!also\b)"
)  # about a move, not a choice of it
_LIST_ITEM = re.compile(r"- |\d+[.)] ")
_LIST_HEADING = re.compile(r"\b(?:options|moves|alternative\w*|avoid)(?: are)?:\n\Z")
#: Ends a sentence, or may end a marker: a bracket, a symbol, a rule of dashes, or a speaker's name.
_BREAK = re.compile(
    r"(?<=[a-z][.!?]) |(?<=[a-z]\d[.!?]) |[\]}]|[\[{](?!\d)|[^\w\x00-\x7f]"
    r"|[-=#~@%^/:]{2,}|\b(?:final|response|reply|output|assistant|solution):"
)
#: As in "up0:blue". It makes a move stand out only in a reply that names no other.
_CARD_COLON = re.compile(r"(?:(?<=\d)|(?<=up)|(?<=down)):")
_PLAN = re.compile(r"[ ,;]*(?:and )?(?:then|next|after that|after this)\b")
_NEARBY = 300  # characters, so that a reply's length does not multiply the work


@cache
def _choice_pattern(mention: str) -> re.Pattern[str]:
    """A move, a move with its number on either side, or a number."""
    return re.compile(
        rf"(?<![\w-])(?:(?:(?P<before>\d{{1,9}})(?:[.):,]| -)? \(?)?(?P<words>{mention})\b"
        r"(?: \((?:move |option |number |#)?(?P<after>\d{1,9})\))?|(?P<alone>\d{1,9})\b(?!-\d))"
    )


class _Choice(NamedTuple):
    start: int
    end: int
    move: str  # in notation; as it was written if there is an `objection`
    objection: IllegalMoveError | None = None


class ReplyReader:
    """`notation` turns words that match `mention` into a legal move, or raises the reason."""

    def __init__(self, mention: str, notation: Callable[[str], str], moves: Sequence[str]) -> None:
        self._pattern, self._notation, self._moves = _choice_pattern(mention), notation, moves

    def read(self, reply: str) -> str:
        reply = without_json(without_thoughts(reply))
        text = _INTERJECTION.sub("actually, ", plain(reply))
        labels = [label.end() for label in _LABEL.finditer(text)]
        choices = [choice for at in labels if (choice := self._choice_after(text, at))]
        if labels and not self._choice_after(text, labels[-1]):
            rest = text[labels[-1] :].strip()  # it answers in a sentence, or not at all
            choice = self._unless_overruled(rest, self._unlabelled(rest, stressed(reply)))
            choices.append(choice._replace(start=len(text), end=len(text)))
        choice = self._settled(text, choices) if labels else self._unlabelled(text, stressed(reply))
        if choice.objection:
            raise choice.objection
        return self._unless_overruled(text, choice).move

    def _unless_overruled(self, text: str, choice: _Choice) -> _Choice:
        """Refuse a choice if a later sentence, read alone, would choose another move for now."""
        lines = text[choice.end :].split("\n")
        for before, line, after in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
            is_listed = _LIST_ITEM.match(line) and any(map(_LIST_ITEM.match, (before, after)))
            if is_listed or _LIST_HEADING.search(f"{before}\n"):
                continue
            for sentence in filterfalse(_PLAN.match, _BREAK.split(_CARD_COLON.sub(" ", line))):
                try:
                    later = self._unlabelled(sentence.strip(), set())
                except UnreadableReplyError:
                    continue
                if later.move != choice.move:
                    raise _two_moves(choice, later)
        return choice

    def _unlabelled(self, text: str, stressed_words: set[str]) -> _Choice:
        lines, declared = self._whole_lines(text), self._declared(text)
        if lines and lines[-1].end == len(text):
            # The moves in question may be listed first, and the answer is no item of that list.
            is_item = _LIST_ITEM.match(text, lines[-1].start)
            rivals = [line for line in lines if is_item or not _LIST_ITEM.match(text, line.start)]
            is_listed = _LIST_HEADING.search(text[: lines[-1].start][-_NEARBY:])
            if (is_listed or _is_next_marker(text, lines[-1])) and not declared:
                raise UnreadableReplyError("it does not choose a move")
            if not (declared and (is_item or is_listed)):
                # "I choose flip. Wait!" may be a reply that was cut short.
                is_outcry = text[lines[-1].start :].startswith(("wait!", "wait..."))
                return self._settled(text, declared * is_outcry + rivals)
        if len({line.move for line in lines}) == 1 and lines[0].start == 0:
            declared.append(lines[0])  # the answer comes first, and then its reasons
        if declared:
            return self._settled(text, sorted(declared, key=lambda choice: choice.start))
        return self._lone_mention(text, stressed_words)

    def _whole_lines(self, text: str) -> list[_Choice]:
        lines = []
        for start, end in (line.span() for line in re.finditer(".+", text)):
            choice = self._choice_after(text, start)
            if choice and choice.end <= end and not text[choice.end : end].strip(" .!)]}"):
                lines.append(choice._replace(start=start, end=end))
        return lines

    def _declared(self, text: str) -> list[_Choice]:
        """The moves that the reply says, with no condition, that it makes."""
        found = [self._choice_after(text, cue.end()) for cue in _CHOOSING.finditer(text)]
        for cue in _INTENDING.finditer(text):
            choice = self._choice_after(text, cue.end(), takes_number=False)
            if choice and _CLAUSE_ENDS.match(text, choice.end):
                found.append(choice)
        found += [
            choice
            for choice in self._mentions(text)
            if _PRAISE.match(text, choice.end) and not _DOUBT.search(_clause_before(text, choice))
        ]
        return [each for each in found if each and not _CONDITION.search(_sentence(text, each))]

    def _lone_mention(self, text: str, stressed_words: set[str]) -> _Choice:
        """A word such as "end" or "start" is a move only where it stands out from the prose."""
        mentions = self._mentions(text)
        marked = [each for each in mentions if text[each.start : each.end] in stressed_words]
        if len({each.move for each in marked}) == 1 and not text[marked[-1].end :].strip(".!"):
            mentions = marked[-1:]
        if len({each.move for each in mentions}) > 1:
            raise UnreadableReplyError("it mentions several moves, and chooses none")
        for each in mentions:
            sentence, before = _sentence(text, each), _clause_before(text, each)
            has_colon = ":" in before[-2:] + text[each.start : each.end]
            stands_out = each in marked or has_colon or not before.strip()
            is_firm = not (_CONDITION.search(sentence) or _DOUBT.search(before))
            line = text[text.rfind("\n", 0, each.start) + 1 :]
            is_reviewed = each.start > len(before) and _LIST_ITEM.match(line) and "\n" in line
            if stands_out and is_firm and not is_reviewed and _CLAUSE_ENDS.match(text, each.end):
                return each
        raise UnreadableReplyError("it does not choose a move")

    def _settled(self, text: str, choices: list[_Choice]) -> _Choice:
        """The last choice, if it agrees with the others or corrects them, and is not taken back."""
        last = choices[-1]
        earlier = [choice for choice in choices if choice.move != last.move]
        end = last.end + len(" instead") * text.startswith(" instead", last.end)
        if earlier and not _CORRECTION.search(text, earlier[-1].end, end):
            raise _two_moves(earlier[-1], last)
        if _CORRECTION.search(text, end):
            for later in self._mentions(text, end):
                if later.move != last.move:
                    raise _two_moves(last, later)
        return last

    def _mentions(self, text: str, start: int = 0) -> list[_Choice]:
        matches = self._pattern.finditer(text, start)
        return [self._choice(match) for match in matches if match["words"]]

    def _choice_after(self, text: str, at: int, takes_number: bool = True) -> _Choice | None:
        """The choice that comes next. In "flip or wait" that is both, with an objection."""
        if not (first := self._match_after(_FILLER, text, at, takes_number)):
            return None
        choice = self._choice(first)
        second = self._match_after(_JOINER, text, first.end(), takes_number)
        if second and not _REMARK.match(text, second.end()):
            other = self._choice(second)
            if other.move != choice.move:
                return choice._replace(objection=_two_moves(choice, other))
        return choice

    def _match_after(
        self, gap: re.Pattern[str], text: str, at: int, takes_number: bool
    ) -> re.Match[str] | None:
        skipped = gap.match(text, at)
        match = skipped and self._pattern.match(text, skipped.end())
        if (
            match
            and match["alone"]
            and not (takes_number and _CLAUSE_ENDS.match(text, match.end()))
        ):
            return None
        return match

    def _choice(self, match: re.Match[str]) -> _Choice:
        numbers = [int(match[name]) for name in ("before", "after", "alone") if match[name]]
        try:
            move = self._notation(match["words"]) if match["words"] else self._numbered(numbers[0])
            for number in numbers:
                if self._numbered(number) != move:
                    raise UnreadableReplyError(
                        f"it names {move}, but move {number} is {self._numbered(number)}"
                    )
        except IllegalMoveError as error:
            return _Choice(*match.span(), match["words"] or match[0], error)
        return _Choice(*match.span(), move)

    def _numbered(self, number: int) -> str:
        if not 1 <= number <= len(self._moves):
            raise IllegalMoveError(f"the list has no move {number}: use 1 to {len(self._moves)}")
        return self._moves[number - 1]


def _two_moves(one: _Choice, other: _Choice) -> UnreadableReplyError:
    return UnreadableReplyError(f"it names both {one.move} and {other.move}; give one move")


def _is_next_marker(text: str, line: _Choice) -> bool:
    """Whether a last line such as "3." only begins the next item of a list."""
    marker = re.fullmatch(r"(\d{1,9})([.)])", text[line.start :])
    return marker is not None and f"\n{int(marker[1]) - 1}{marker[2]} " in f"\n{text}"


def _clause_before(text: str, choice: _Choice) -> str:
    before = text[max(choice.start - _NEARBY, 0) : choice.start]
    return re.split(r"[.!?;\n]|, but", before)[-1]


def _sentence(text: str, choice: _Choice) -> str:
    """Without the reason that may follow the move, which is free to say "if"."""
    after = re.split(
        r"[.!;\n]| because | since | so | to ", text[choice.end : choice.end + _NEARBY]
    )
    return f"{_clause_before(text, choice)} {after[0]}"
