from veilml import Guarantee
from veilml.core.guarantee import Share


def test_a_guarantee_shows_every_statement_and_part_as_text():
    statements = tuple(f"<b>statement {number}." for number in range(20))
    part = Guarantee(
        "differential-privacy", "readers", epsilon=1, delta=0, shares=(Share("mean", 0.25),)
    )
    html = Guarantee("obfuscation", "<i>", reveals=statements, parts=(part,))._repr_html_()
    assert all(statement.replace("<b>", "&lt;b&gt;") in html for statement in statements)
    assert "Part: differential-privacy, epsilon 1, delta 0" in html
    assert "mean: epsilon 0.25" in html
    assert "<b>" not in html and "<i>" not in html
