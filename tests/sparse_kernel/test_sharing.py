import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wsncosim import Size
from wsncosim.algorithms.sparse_kernel.examples import Examples, Expansion
from wsncosim.algorithms.sparse_kernel.sharing import Sharing
from wsncosim.algorithms.sparse_kernel.wire import Format
from wsncosim.runtime.payload import decode, encode


def pair(*, compact=True, regression=False, total=100):
    """A sender with 30 examples, and a receiver with none."""
    form = Format.choose(total, 3, 0.5, regression=regression, compact=compact)
    rng = np.random.default_rng(0)
    y = rng.normal(size=30) if regression else rng.choice([-1.0, 1.0], 30)
    own = form.rounded(Examples(np.arange(total - 30, total), rng.random((30, 3)), y))
    return Sharing(form, own, once=True), Sharing(form, own[:0], once=True)


def model(sender, rows):
    return Expansion(sender.known.ids[rows], np.append(0.5, 1.0 + np.array(rows)))


def carried(message):
    return decode(encode(message)[0])


@given(
    st.lists(st.tuples(st.sets(st.integers(0, 29)), st.booleans(), st.booleans()), min_size=1),
    st.booleans(),
    st.booleans(),
    st.sampled_from([100, 2**15, 2**15 + 1]),
)
def test_under_any_loss_a_model_is_exact_or_set_aside(rounds, compact, regression, total):
    sender, receiver = pair(compact=compact, regression=regression, total=total)
    lossless = [(rounds[-1][0], True, True)] * 4
    for keys, arrives, returns in rounds + lossless:
        sent = model(sender, sorted(keys))
        message, reply = sender.compose(sent), receiver.compose(model(receiver, []))
        fresh, width = len(sender.form.unpack_model(message).fresh), message[0].itemsize
        assert Size.of(message) == sender.form.model_size(len(keys), fresh, width)
        sender.read({"b": carried(reply)} if returns else {})
        heard = receiver.read({"a": carried(message)} if arrives else {})
        if heard:
            np.testing.assert_allclose(
                heard["a"].at(sender.known.x, receiver.known, 0.5),
                sent.at(sender.known.x, sender.known, 0.5),
            )
    assert heard
    original = sender.known[sender.known.rows(receiver.known.ids)]
    np.testing.assert_array_equal(receiver.known.x, original.x)
    np.testing.assert_array_equal(receiver.known.y, original.y)


def test_a_lost_example_is_asked_for_and_sent_once_more():
    sender, receiver = pair()
    sent, fresh, usable = model(sender, [1, 2]), [], []
    for round_ in range(5):
        message, reply = sender.compose(sent), receiver.compose(model(receiver, []))
        fresh.append(len(sender.form.unpack_model(message).fresh))
        sender.read({"b": reply})
        usable.append(bool(receiver.read({"a": message} if round_ else {})))
    assert fresh == [2, 0, 0, 2, 0]
    assert usable == [False, False, False, True, True]
    assert not sender.must_speak
    assert not receiver.must_speak


@pytest.mark.parametrize(("sigma", "expected"), [(1, "uint8"), (0.01, "uint16"), (1e-4, "float32")])
def test_a_narrow_kernel_gets_finer_features(sigma, expected):
    assert Format.choose(10, 10, sigma, regression=False, compact=True).feature_type == expected


def test_large_weights_keep_their_precision():
    sender = pair()[0]
    small, large = (
        sender.compose(Expansion(sender.known.ids[:1], np.array(weights)))[0]
        for weights in ([1.0, -2.0], [1e5, 0.25 - 1e5])
    )
    assert small.dtype == np.float16
    assert large.sum() == 0.25
