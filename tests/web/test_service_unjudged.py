"""What becomes of input that cannot be judged."""

import openai
import pytest
from container_support import marked_encrypted, zipped
from service_support import COFFEE_JPEG, PORTRAIT_JPEG, image_part, serving
from support import FACES
from text_support import GERMAN, SPAM, WALK

import figleaf

DAMAGED = image_part(COFFEE_JPEG[:9000])
LOCKED = marked_encrypted(zipped({"a.jpg": PORTRAIT_JPEG}))


@pytest.fixture(scope="module", params=["refuse", "flag", "pass"])
def action(request):
    return request.param


@pytest.fixture(scope="module")
def service(action, tmp_path_factory):
    options = ("--policy", FACES, "--workers", 1, "--unjudged", action)
    with serving(tmp_path_factory.mktemp("state"), *options) as running:
        yield running


@pytest.fixture
def moderate(service):
    with openai.OpenAI(
        base_url=f"{service.address}/v1", api_key="any", _strict_response_validation=True
    ) as client:
        yield lambda sent: client.moderations.create(input=sent).results


def text_part(text):
    return {"type": "text", "text": text}


def counted(service, action):
    metrics = service.get("/metrics").text
    return float(metrics.partition(f'figleaf_unjudged_total{{action="{action}"}}')[2].split()[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sent", "params", "cause", "applied"),
    [
        (GERMAN, ["input"], "language", []),
        ([SPAM, WALK, GERMAN], ["input[2]"], "language", []),
        (f"{WALK}\n\n" * 40 + f"{GERMAN}\n\n" * 6, ["input"], "% of it", []),
        ([text_part(GERMAN), image_part(COFFEE_JPEG)], ["input[0]"], "language", ["image"]),
        (
            [text_part(WALK), image_part(WALK.encode()), DAMAGED],
            ["input[1]", "input[2]"],
            "not an image",
            ["text"],
        ),
        ([image_part(COFFEE_JPEG + LOCKED)], ["input[0]"], "a.jpg", []),
    ],
    ids=["string", "list", "partly", "caption", "pictures", "member"],
)
def test_it_is_refused_flagged_or_passed_and_always_named(
    service, action, moderate, sent, params, cause, applied
):
    before = counted(service, action)
    if action == "refuse":
        with pytest.raises(openai.BadRequestError, match=cause) as raised:
            moderate(sent)
        assert (raised.value.code, raised.value.param) == ("input_not_judged", params[0])
    else:
        *others, result = moderate(sent)
        assert result.flagged is result.categories.sexual is (action == "flag")
        assert (result.category_scores.sexual == 1) is (action == "flag")
        assert result.category_applied_input_types.sexual == applied
        assert [it["param"] for it in result.unjudged] == params
        assert cause in result.unjudged[0]["reason"]
        assert [it.flagged for it in others] == [True, False][: len(others)]
        assert not any(it.model_extra for it in others)
    assert counted(service, action) == before + len(params)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sent",
    [
        f"{SPAM}\n\n" * 20 + f"{GERMAN}\n\n" * 20,
        [text_part(GERMAN), image_part(PORTRAIT_JPEG)],
        [DAMAGED, text_part(SPAM)],
        [DAMAGED, image_part(zipped({"a.jpg": PORTRAIT_JPEG}))],
        [DAMAGED, image_part(COFFEE_JPEG + zipped({"a.jpg": PORTRAIT_JPEG}))],
    ],
    ids=["text", "caption", "picture", "archive", "member"],
)
def test_a_finding_is_flagged_whatever_else_was_not_judged(moderate, sent):
    [result] = moderate(sent)
    assert result.flagged and 0 < result.category_scores.sexual <= 1
    assert result.category_applied_input_types.sexual and len(result.unjudged) == 1


def test_a_wrong_request_is_always_refused(moderate):
    address = {"type": "image_url", "image_url": {"url": "photo.jpg"}}
    for sent in ([address], [WALK, 3]):
        with pytest.raises(openai.BadRequestError):
            moderate(sent)


def test_scan_gives_each_of_many_texts_its_own_status(service):
    texts = [WALK, GERMAN, SPAM]
    results = service.post("/v1/scan", json={"texts": texts, "effort": "quick"}).json()["results"]
    own = figleaf.Scanner(FACES, "quick").scan_texts(texts)
    assert results == [it.model_dump(mode="json") for it in own]
    statuses = [(it["status"], it["flagged"]) for it in results]
    assert statuses == [("ok", False), ("skipped", None), ("ok", True)]
    for sent, param in (
        ({"texts": [WALK, None]}, "texts[1]"),
        ({"texts": WALK}, "texts"),
        ({"texts": [WALK] * 2049}, "texts"),
        ({"texts": [WALK], "text": SPAM}, "text"),
    ):
        assert service.post("/v1/scan", json=sent).json()["error"]["param"] == param
