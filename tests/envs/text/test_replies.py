"""Replies as models write them: each is read as the move that it means, or else refused."""

import random
from functools import cache
from itertools import product

import pytest

from helpers.envs import VARIANTS, bunny, celestial, playthrough, variant_id
from rainbow_envs import IllegalMoveError, text_env
from rainbow_envs.text.questions import Question
from rainbow_envs.text.wording import UnreadableReplyError

BUILD, SWAP, KARMA = "build down:red", "swap up0:blue up1:green", "karma up0:blue row0:blue"


def race():
    """The moves are 1. flip, 2. wait, 3. start, 4. stack0, 5. stack1."""
    game = bunny("wild / red", "blue / red", stacks=[1, 2, 0], wild_cards=True)
    return Question(game, 0, history=0, retries=1)


def team():
    """Move 1 is BUILD."""
    hands = "blue yellow / red yellow", "green orange / red red"
    game = celestial(*hands, rows=["prism / blue green"], powers=["second_wind"])
    return Question(game, 0, history=0, retries=1)


#: `{0}` is the move that is meant, `{1}` its number, and `{2}` another legal move.
CLEAR = [
    "{0}",
    "  {0}.\n",
    "{1}",
    "{1}.",
    "({1})",
    "#{1}",
    "Option {1}",
    "Move {1}",
    "{1}. {0}",
    "{1}) {0}",
    "{0} ({1})",
    "**{0}**",
    "`{0}`",
    '"{0}"',
    "'{0}'",
    "_{0}_",
    "- {0}",
    "> {0}",
    "```\n{0}\n```",
    "```text\n{0}\n```",
    "Move: {0}",
    "Move: {1}",
    "Move:{1}",
    "Move: <{0}>",
    "Move: [{1}]",
    "Move: {1}. {0}",
    "Move: {1} - {0}",
    "Move: {1} ({0})",
    "Move: {1}. It keeps 2 cards in hand.",
    "Move: {0} (not {2})",
    "Move: {0}, because {2} would lose time",
    "Move: {0} ({2} is slower)",
    "Move: I will {0}.",
    "Move:\n{0}",
    "Move\uff1a{0}",
    "**Move:** `{0}`",
    "**Move**: **{1}**",
    "## Final answer\n\n{0}\n\nGood luck!",
    "Action: {0}<|im_end|>",
    "Answer: {1}</s>",
    "Thought: {2} is tempting.\r\nAction: {0}\r\n",
    "I could {2}, but that wastes time.\n\nMove: {0}",
    "I will {2} later. Move: {0}",
    "Move: {0}\n\nReason: {2} would help my rival.",
    "Move: {0}\nAlternative move: {2}",
    "Player 1's last move: {2}\nMy move: {0}",
    "Move: {2}\nWait, that is a waste.\nMove: {0}",
    "Move: {2}\nFinal answer: {0}",
    "Move: {0}\nMove: {1}",
    "<think>Move: {2}. No...</think>{0}",
    "<THINK>\n{2}\n</THINK>\n\n{1}",
    "Perhaps {2}.\nMove: {2}\n</think>\n{0}",
    "<reasoning>I will {2}</reasoning><answer>{0}</answer>",
    "{0}\n<think>or {2}?</think>",
    "<|channel|>analysis<|message|>I choose {2}<|channel|>final<|message|>{0}",
    "Between {2} and the rest: $\\boxed{{{1}}}$",
    "The final answer is $\\boxed{{\\text{{{0}}}}}$",
    '{{"move": "{0}"}}',
    '{{"move": {1}}}',
    '{{"action": ["{0}"]}}',
    '```json\n{{\n  "move": "{0}",\n  "why": "Move: {2} is worse, actually. {2}"\n}}\n```',
    '{{"reasoning": "I will {2}? No.", "answer": "{1}"}}',
    '{{"name": "play", "arguments": {{"move": "{0}"}}}}',
    "{{'reason': 'better than {2}', 'move': '{0}'}}",
    "I choose {1}.",
    "I'll go with option {1}, since it is safe.",
    "The answer is {1}.",
    "I\u2019ll {0}.",
    "I choose to {0} because {2} is too slow.",
    "I could {2}, but I will {0} instead.",
    "If I play {2}, I lose a turn. So I play {0}.",
    "I won't {2}. The best move is **{0}**.",
    "{2} looks weak. {0} is the best move.",
    "I will {2}. Actually, no: I will {0}.",
    "Next turn I will {2}. For now, {0}.",
    "I could {2}, but better: **{0}**",
    "Wait, let me think. At the end of the turn 2 cards remain.\n\n{0}",
    "Let me start by counting 3 cards. I will {0}.",
    "Options:\n- {2}\n- {0}\n\n{0}",
    "Options:\n- {2}\n- {0}\n\nI choose {0}.",
    "1. I hold 2 cards.\n2. One idea is {2}.\n\n{1}",
    "{0}\n\nThis is better than {2}.",
    "{1}\nIt beats {2}.",
    "{0}, because it helps.",
    "Option 1 was tempting.\nI choose this move: {0}",
    "{2}\n{0}\nOf those two, I pick {0}.",
    "My next move is {0}.",
    "Here is what I do: {0}",
    "I will {0}.\nAlternatively:\n{2}",
    "Move: {0}\nThe others were worse:\n- {2}\n- {2}",
    "Move: {0}\n1. It is quick.\n2. It is safe.\nCards left = 3\nConfidence: 4",
    "Move: {0}\nAfter that I will {2}. Then I will {2}.",
    "That is quickest.modelreplyMove: {0}",
]
UNCLEAR = [
    "",
    " \n",
    "I am not sure.",
    "I hold 2 cards.",
    "2.5",
    "-1",
    "Move:",
    "Move: dance",
    "I could {0}.\nMove: dance",
    "{0} or {2}",
    "{0}, {2}",
    "{0}\n{2}",
    "{2}\n{0}\nThose are my options.",
    "- {2}\n- {0}",
    "1 or 2",
    "Move: {0} or {2}",
    "Move: {0}, or maybe {2}",
    "Move: {0}, then {2}",
    "Move: {0}/{2}",
    "Move: 1, 2",
    "Move: 1-2",
    "Move: {0}\nMove: {2}",
    "Move: {1}. {2}",
    "Move: {2} ({1})",
    "Move: not {0}",
    "Move: {0}\nActually, {2} is stronger.",
    "Move: {0}\nI will {2} instead.",
    "{1}. {2}",
    "Action 1: {0}\nAction 2: {2}",
    "I will {0}. I will {2}.",
    "I will {0} or {2}.",
    "I will {0} if it is safe.",
    "I will not {0}.",
    "I don't think I should {0}.",
    "Don't {0}.",
    "Anything but **{0}**",
    "Should I {0}?",
    "I could {0}.",
    "Either {2} or **{0}**",
    "Both {0} and {2} look good.",
    "{0} is a bad idea.",
    "Player 1 played {0}.",
    "Let me consider {0}. It would",
    "The legal moves are:\n{1}. {0}",
    "Alternative move: {0}",
    "<think>I will {0}",
    "<think>Move: {0}</think>",
    "analysisFirst idea: Move: {0}",
    "<|channel>thought\nMove: {0}",
    "Idea: Move: {2}. Too slow.modelreplyMove: {0}",
    "Idea: Move: {2}. Too slow.modelreplyI will {0}.",
    '{{"move": ["{0}", "{2}"]}}',
    '{{"move": "{0}"}} {{"move": "{2}"}}',
    '{{"move": "", "why": "I will {0}"}}',
    "Wait, let me think about it.",
    "Start by looking at the end of the deck.",
]
#: A thought, and then `{}` for the answer, as each family of open models writes them.
KNOWN_THOUGHTS = [
    "<think>{}</think>{}",
    "{}</mm:think>{}",
    "<seed:think>{}</seed:think>{}<seed:eos>",
    "[THINK]{}[/THINK]{}",
    "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>{}",
    "analysis{}assistantfinal{}",
    "<|channel>thought\n{}<channel|>{}<turn|>",
    "\u25c1think\u25b7{}\u25c1/think\u25b7{}",
    "{}<|close|>think<|sep|><|open|>response<|sep|>{}<|close|>response<|sep|>",
    "{}thinkresponse{}responsemessage",
    "<|START_THINKING|>{}<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
    "<|inner_prefix|>{}<|inner_suffix|>{}",
    " to=self<|message|>{}<|eom|><|start|>assistant to=user<|message|>{}<|eot|>",
    " to=self{}assistant to=user{}",
    "Here is my thought process: {} Here is my response: {}",
    "Here are my reasoning steps:\n{}\n[BEGIN FINAL RESPONSE]\n{}\n[END FINAL RESPONSE]",
]
UNKNOWN_THOUGHTS = [
    "thought\n{}{}",  # Gemma, with its special tokens skipped
    "{} {}",
    "{}\n\n{}",
    "<ponder>{}</ponder>{}",
    "{}<sep>{}",
    "<|a|>{}<|b|>{}<|c|>",
    "[unused16]{}[unused17]{}[unused10]",
    "\u00abmusing\u00bb {} \u00abdone\u00bb {}",
    "{} === END OF NOTES === {}",
    "Notes: {}\nResponse: {}",
]
DRAFTS = ["Idea: Move: {}. That loses time.", "I will {}. It is slow, though.", "{}\nToo slow."]
ANSWERS = ["Move: {0}", "**Move:** {1}", "{0}", "{1}", "I choose {0}.", "{0}. That is quicker."]
PAIRS = [
    (race, "flip", "wait"),
    (race, "wait", "start"),
    (race, "start", "stack0"),
    (race, "stack1", "flip"),
    (team, BUILD, "end"),
    (team, SWAP, KARMA),
    (team, "last-resort up0:yellow", "power second_wind"),
    (team, "power second_wind", BUILD),
    (team, "end", SWAP),
]


def outcome(question, reply):
    try:
        return question.read(reply)
    except IllegalMoveError as error:
        return type(error)


@cache
def asked(table):
    return table()


def misread(template, expected=None):
    wrong = []
    for table, move, other in PAIRS:
        question = asked(table)
        reply = template.format(move, question.legal_moves.index(move) + 1, other)
        for written in (reply, reply.upper()):
            if (got := outcome(question, written)) != (expected or move):
                wrong.append((written, got))
    return wrong


@pytest.mark.parametrize("template", CLEAR)
def test_a_clear_reply_is_read(template):
    assert not misread(template)


@pytest.mark.parametrize("template", UNCLEAR)
def test_an_unclear_reply_is_never_guessed(template):
    assert not misread(template, UnreadableReplyError)


@pytest.mark.parametrize("template", KNOWN_THOUGHTS + UNKNOWN_THOUGHTS)
def test_a_draft_in_a_thought_never_beats_the_answer(template):
    for (table, move, other), draft, answer in product(PAIRS[::4], DRAFTS, ANSWERS):
        question = asked(table)
        final = answer.format(move, question.legal_moves.index(move) + 1)
        reply = template.format(draft.format(other), final)
        allowed = [move] if template in KNOWN_THOUGHTS else [move, UnreadableReplyError]
        assert outcome(question, reply) in allowed, reply


@pytest.mark.parametrize(
    ("table", "reply", "move"),
    [
        (team, "swap up1:green up0:blue", SWAP),
        (team, "Swap up1: Green with up0: Blue", SWAP),
        (team, "swap up0:blue \u2194 up1:green", SWAP),
        (team, "swap up0:blue <-> up1:green", SWAP),
        (team, "I'll swap my blue for the green in up1.", SWAP),
        (team, '{"action": "swap", "cards": ["up1:green", "up0:blue"]}', SWAP),
        (team, '{"move": {"kind": "build", "card": "down:red"}}', BUILD),
        (team, "Karma row 0 blue, up 0 blue", KARMA),
        (team, "Build red", BUILD),
        (team, "Build my face-down red.", BUILD),
        (team, "build down0:red", BUILD),
        (team, "The rainbow needs red, and I have build down:red.", BUILD),
        (team, "Last Resort up0:blue", "last-resort up0:blue"),
        (team, "last_resort up:blue", "last-resort up0:blue"),
        (team, "I will use Second Wind.", "power second_wind"),
        (team, "power second\\_wind", "power second_wind"),
        (team, "I end my turn.", "end"),
        (race, "Stack 1", "stack1"),
        (race, "STACK_1", "stack1"),
        (race, "Play my wild on stack 1.", "stack1"),
        (race, "stack0 needs orange and stack1 needs yellow, so I flip.", "flip"),
        (race, "Flip the next card.", "flip"),
        (race, "I'll start a new stack.", "start"),
        (race, "Wait, because player 1 is stuck.", "wait"),
        (race, "Move: wait, nothing helps", "wait"),
    ],
)
def test_each_games_moves_are_read_in_other_spellings(table, reply, move):
    assert table().read(reply) == move


@pytest.mark.parametrize(
    ("table", "reply", "reason"),
    [
        (team, "last-resort yellow", "could be last-resort down:yellow or last-resort up0:yellow"),
        (team, "Move: 1. end", "it names end, but move 1 is build down:red"),
        (team, "Move: build up0:blue", "the rainbow needs red"),
        (team, f"I could {BUILD}.\nMove: build up1:green", "up1:green is not yours"),
        (team, "build down1:red", "the place: 'down1' is not known"),
        (team, "build green", "build green is not among the legal moves"),
        (team, "power prism", "prism has not been earned"),
        (race, "Move: 0", "the list has no move 0: use 1 to 5"),
        (race, "6", "the list has no move 6"),
        (race, "stack2", "stack2 has not been started"),
        (race, "stack5", "room for 3 stacks"),
        (race, "stack10", "there is no stack10"),
        (race, "stack0 needs orange.", "it does not choose a move"),
    ],
)
def test_a_refusal_gives_the_reason(table, reply, reason):
    with pytest.raises(IllegalMoveError, match=reason):
        table().read(reply)


def test_a_reply_may_repeat_the_prompt():
    question = team()
    assert question.read(f"{question.prompt()}\n1") == BUILD
    assert outcome(question, question.prompt()) is UnreadableReplyError


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_legal_moves_are_read_by_name_and_by_number(game_id, options):
    rng = random.Random(0)
    for _, game in zip(range(40), playthrough(game_id, 0, **options), strict=False):
        for seat in game.actors[-1:]:
            question = Question(game, seat, history=0, retries=0)
            number, move = rng.choice(list(enumerate(question.legal_moves, 1)))
            assert question.read(move) == question.read(f"Move: {number}") == move


@pytest.mark.parametrize(
    "part", ['{"a": ', "[", "9", "move: ", "flip ", "so ", " ", "\n", "*", "<think>", "\ud800\0"]
)
def test_a_model_that_repeats_itself_without_end_is_refused(part):
    assert outcome(race(), f"{part * 5000} or wait or start") is UnreadableReplyError


@pytest.mark.parametrize(
    ("game_id", "reply"),
    [
        ("bunny_bop_v1", "I choose flip.\n\nWait!"),
        ("bunny_bop_v1", "I flip.\n\nWait..."),
        ("celestial_rainbows_v0", "So:\n1. I hold no red.\n2. My partner has orange.\n3."),
        ("celestial_rainbows_v0", "In turn:\n1. swap down:blue up0:yellow\nThat is no help, since"),
    ],
)
def test_a_reply_that_breaks_off_chooses_nothing(game_id, reply):
    env = text_env(game_id, num_players=2, on_illegal="raise")
    env.reset(seed=0)
    with pytest.raises(IllegalMoveError):
        env.step(reply)
