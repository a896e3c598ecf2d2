import numpy as np
import pytest
import torch
from standing import gliding
from video_files import greys

from kinelm.data.corpus import Corpus
from kinelm.data.question_rules import KINDS, fault, filter_questions, object_names, tidy
from kinelm.data.questions import VisionLanguageModel, add_questions, write_questions
from kinelm.errors import KineLMError
from kinelm.records import Clip, Question, Video

REPLIES = {
    "Name the largest": " A couch.",
    "Name one small": "Person.",
    "What object": "Lamp.",
    "Where": "By the window.",
    "What color": " Green.",
    "What material": "Leather",
    "How many couches": "2.",
    "Is there": "No.",
}


def scripted(image, request, max_tokens):
    return next(reply for start, reply in REPLIES.items() if request.startswith(start))


def test_a_small_model_gives_each_kind_once_however_many_frames_show_it():
    questions = write_questions(greys(3), scripted)
    assert tuple(q.kind for q in questions) == KINDS and all("couch" in q.question for q in questions)
    assert [q.answer for q in questions] == ["lamp", "by the window", "green", "leather", "two", "no"]
    assert write_questions(greys(1), lambda *_: "A person's hand.") == []


def test_a_large_model_is_read_through_lists_tables_and_chatter():
    reply = """Here are the items:
1. Object | What is on the desk? | A lamp.
| **Colour** | What colour is the rug? | red |
- object_nature | Q: Is the door open or closed? | A: open
smell | What does the room smell of? | coffee
place | Where is the kettle?
number | How many cups are on the shelf? |"""
    assert write_questions(greys(1), lambda *_: reply, "paper") == [
        Question("What is on the desk?", "a lamp", "object"),
        Question("What colour is the rug?", "red", "color"),
        Question("Is the door open or closed?", "open", "object nature"),
    ]


@pytest.mark.parametrize(
    ("question", "answer", "kind", "reason"),
    [
        ("What is beside the sofa?", "A woman.", "object", "people"),
        ("What color is his shirt?", "blue", "color", "people"),
        ("Where is the hand soap?", "on the mantel", "place", None),
        ("What color is the table leg?", "white", "color", None),
        ("Where is the cup?", "I cannot tell.", "place", "unanswered"),
        ("Where is the cup?", " . ", "place", "unanswered"),
        ("Where is the cup?", "On <Anchor>", "place", "malformed"),
        ("Describe the cup", "small", "other", "malformed"),
        ("Where is the cup?", "in the foreground", "place", "off the point"),
        ("What is next to the cup?", "The cup.", "object", "off the point"),
        ("What color is the cup?", "round", "color", "off the point"),
        ("How many cups are there?", "0", "number", "off the point"),
        ("Is there a cup?", "maybe", "other", "off the point"),
    ],
)
def test_faults(question, answer, kind, reason):
    assert fault(tidy(Question(question, answer, kind))) == reason


def test_names_are_taken_from_short_replies_only():
    replies = [
        "The largest piece is a Bookcase.",
        "bookcase",
        "Man.",
        "I see many things in here",
        "Ant trap",
    ]
    assert object_names(replies) == ["bookcase", "ant trap"]


def test_a_question_with_two_answers_is_dropped():
    assert not filter_questions(Question("What color is the cup?", a, "color") for a in ("red", "blue"))


def test_questions_reach_a_corpus_once_at_the_times_of_their_frames(tmp_path):
    corpus, video = Corpus(tmp_path, create=True), Video.of(np.arange(20), greys(20))
    corpus.add(Clip("walk", gliding(np.arange(121) / 10), "made"))
    assert add_questions(corpus.clips()[0], video, -2.5, scripted) == 18
    (clip,) = corpus.clips()
    assert {q.time for q in clip.questions} == {0.5, 5.5, 10.5} and clip.generated == ("questions",)
    assert add_questions(clip, video, -2.5, scripted) == 0
    with pytest.raises(KineLMError, match="no frame within walk"):
        add_questions(clip, video, 100, scripted)


def test_reusing_an_encoded_image_changes_no_reply(tmp_path):
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = Tokenizer(
        models.WordLevel({w: i for i, w in enumerate(["?", "<image>", *"abcdefghijklmn"])}, "?")
    )
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    hf.LlavaProcessor(
        hf.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16),
        hf.PreTrainedTokenizerFast(tokenizer_object=words, extra_special_tokens={"image_token": "<image>"}),
        patch_size=8,
        chat_template="<image> {{ messages[0].content[1].text }}",
    ).save_pretrained(tmp_path)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = hf.LlavaConfig(
        vision_config=hf.CLIPVisionConfig(image_size=16, patch_size=8, **sizes),
        text_config=hf.LlamaConfig(vocab_size=16, eos_token_id=None, initializer_range=0.5, **sizes),
        image_token_index=1,
    )
    hf.LlavaForConditionalGeneration(config).save_pretrained(tmp_path)
    ask, (dark, *_, light) = VisionLanguageModel(str(tmp_path)), greys(60)
    requests = [(dark, "a b", 6), (dark, "c", 6), (light, "c", 6)]
    reused = [ask(*request) for request in requests]
    ask._reuses = False
    assert reused == [ask(*request) for request in requests] and len(set(reused)) == 3
