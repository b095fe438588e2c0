import io
import re

import numpy as np
import pytest

import simstudy
from simstudy import InputError
from simstudy.api.catalogue import shipped_configs
from simstudy.report.figures import study_figures
from simstudy.report.source import Source
from simstudy.report.style import MARKERS
from simstudy.study.config import read_study
from simstudy.study.document import read_document
from tests.support import DATA, ROOT, collisions, run

LONG = "a rule with a name so long that no legend of a single column could ever hold it on one line, number"


@pytest.fixture(scope="module")
def sweep():
    means = [{"sparse": {"count": [1, 3], "value": [0, 2, 5]}}]
    return run(
        n=[5, 10], means=means, estimators=["mle", "james_stein", "sure_soft"], measures=["power"], repetitions=1500
    )


def drawn(axis, kind):
    return [line for line in axis.lines if line.get_gid() == kind]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


def bars(axis):
    """The lower and upper ends of the intervals of the first series."""
    return np.array([segment[:, 1] for segment in axis.collections[0].get_segments()])


def test_the_dominance_plot():
    result = run(
        n=[3, 10], means=[{"constant": {"norm": [0, 1, 4, 20]}}], estimators=["james_stein"], repetitions=10**5
    )
    figure = result.plot()
    assert [axis.get_title() for axis in figure.axes] == ["$n$ = 3", "$n$ = 10", "", ""]
    assert legend(figure) == ["James\N{EN DASH}Stein: $n-(n-2)^2\\,\\mathrm{E}[1/S]$", "MLE: $n$", "exact", "simulated"]
    risk, gain = figure.axes[1], figure.axes[3]
    (level,), (curve,), (points,) = (drawn(risk, kind) for kind in ("reference", "exact", "simulated"))
    rows = result.summary[result.summary.n == 10]
    assert set(level.get_ydata()) == {10}
    assert (len(curve.get_xdata()), curve.get_ydata()[0]) == (60, pytest.approx(2))
    np.testing.assert_array_equal(points.get_data(), [rows["norm"], rows.risk])
    np.testing.assert_allclose(
        bars(risk), np.transpose([rows.risk - 1.96 * rows.risk_se, rows.risk + 1.96 * rows.risk_se])
    )
    np.testing.assert_allclose(drawn(gain, "exact")[0].get_ydata(), 10 - curve.get_ydata())
    assert gain.get_yscale() == "log"


def test_the_axis_is_what_was_swept_and_the_curve_follows_it(sweep):
    axis = sweep.plot(where={"n": 10, "count": 3}, y="risk").axes[0]
    assert axis.get_xlabel() == "Value of the non-zero means"
    value, risk = drawn(axis, "exact")[1].get_xydata()[17]
    assert risk == pytest.approx(simstudy.exact_risk(simstudy.JamesStein(), [value] * 3 + [0] * 7))


def test_points_with_no_exact_curve_are_joined_by_dashes(sweep):
    figure = sweep.plot(x="value", where={"n": 10, "count": 3, "estimator": "sure_soft"})
    joined, points = figure.axes[0].lines[:2]
    assert joined.is_dashed()
    np.testing.assert_array_equal(joined.get_xydata(), points.get_xydata())
    assert legend(figure)[0] == "Soft threshold, tuned by SURE"
    assert "simulated, joined" in legend(figure)
    assert not drawn(figure.axes[0], "exact")


@pytest.mark.parametrize("reference", ["mle", "james_stein"])
def test_a_relative_curve_is_exact_between_its_points(reference):
    result = run(means=[{"constant": {"norm": [0, 3, 6]}}], estimators=["james_stein", "james_stein_plus"])
    figure = result.plot(y="theory", by="n", relative_to=reference, where={"estimator": "james_stein_plus"})
    (curve,) = drawn(figure.axes[0], "exact")
    norm, ratio = curve.get_xydata()[7]
    risks = [
        simstudy.exact_risk(simstudy.estimator(name), [norm] + [0] * 9) for name in ("james_stein_plus", reference)
    ]
    assert 0 < norm < 3
    assert ratio == pytest.approx(risks[0] / risks[1])
    assert "positive part" in figure.axes[0].get_title()


def test_panels_share_their_range_unless_that_would_squeeze_one(sweep):
    def ranges(**keys):
        return {axis.get_ylim() for axis in sweep.plot(y="risk", where={"count": 3}, **keys).axes}

    assert len(ranges(relative_to="mle")) == 1
    assert len(ranges(panels=["estimator", "n"])) > 1


def test_a_coordinate_that_is_not_there_is_refused_before_the_run(computed):
    with pytest.raises(InputError, match="they run from 1 to 10"):
        run(measures=["coordinate_risk"], figures=[{"where": {"coordinate": 11}}])
    assert computed() == 0


def test_families_whose_norms_follow_from_a_value_get_one_panel_each():
    result = run(means=[{"constant": {"norm": [0, 2, 6]}}, {"sparse": {"count": 2, "value": [1, 2, 3]}}])
    assert len(result.plot(x="norm").axes) == 2


@pytest.mark.parametrize("keys", [{}, {"x": "n"}, {"x": "estimator"}, {"relative_to": "mle"}, {"panels": "scenario"}])
def test_a_figure_with_nothing_to_draw_says_so(keys, tmp_path):
    run(out=tmp_path, estimators=["hard_threshold"], figures=[{"y": "sure", **keys}], repetitions=200)
    assert "There is nothing to draw" in (tmp_path / "report.html").read_text()


def test_a_curve_stays_exact_when_its_first_point_is_left_out(sweep):
    figure = sweep.plot(y="risk", where={"value": {"from": 2}, "n": 5, "count": 1, "estimator": "james_stein"})
    assert drawn(figure.axes[0], "exact")[0].get_xdata().size > 20


def test_a_label_names_one_thing():
    result = run(means=None, priors=["normal"], estimators=[{"linear": {"factor": 0.5, "label": "oracle"}}])
    text = result.table(rows=["family", "noise", "estimator"], labels={"normal": "Gaussian prior"}).to_csv()
    assert "Gaussian prior,normal noise,oracle," in text


def test_no_series_mixes_unlike_scenarios(sweep):
    assert len(sweep.plot(x="value").axes) == 4
    assert len(sweep.plot(x="norm", panels="n").axes) == 4
    figure = sweep.plot(x="value", by="n", where={"count": 1})
    assert [axis.get_title() for axis in figure.axes][:2] == ["MLE", "James\N{EN DASH}Stein"]
    assert legend(figure)[:2] == ["$n$ = 5", "$n$ = 10"]


def test_any_column_may_lie_on_either_axis(sweep):
    rows = sweep.summary.query("estimator == 'sure_soft' and value > 0")
    axis = sweep.plot(x="power", y="risk", where={"value": [2, 5], "estimator": "sure_soft"}, log="both").axes[0]
    np.testing.assert_array_equal(
        drawn(axis, "simulated")[0].get_data(), [np.sort(rows.power), rows.sort_values("power").risk]
    )
    assert (axis.get_xscale(), axis.get_yscale()) == ("log", "log")
    one = {"n": 5, "count": 1, "value": 2}
    risks = sweep.summary.query("n == 5 and count == 1 and value == 2").risk
    np.testing.assert_array_equal(sweep.plot(x="risk", y="estimator", where=one).axes[0].lines[0].get_xdata(), risks)
    np.testing.assert_array_equal(sweep.plot(x="estimator", y="risk", where=one).axes[0].lines[0].get_ydata(), risks)


def test_an_axis_that_is_relative_to_the_mle_is_divided_by_its_exact_risk():
    result = run(n=[5, 10, 40], sigma=2, means=["zero"], estimators=["james_stein"])
    axis = result.plot().axes[0]
    assert axis.get_ylabel() == "Risk, relative to MLE"
    np.testing.assert_allclose(drawn(axis, "exact")[0].get_ydata(), [2 / 5, 2 / 10, 2 / 40])
    np.testing.assert_allclose(drawn(axis, "simulated")[0].get_ydata(), result.summary.risk / [20, 40, 160])
    np.testing.assert_allclose(np.diff(bars(axis))[:, 0], 2 * 1.96 * result.summary.risk_se / [20, 40, 160])


def test_the_figure_of_agreement_is_in_standard_errors():
    result = run(n=[5, 10, 40], estimators=["james_stein"])
    errors = (result.summary.risk - result.summary.theory) / result.summary.risk_se
    np.testing.assert_allclose(drawn(result.plot("agreement").axes[0], "simulated")[0].get_ydata(), errors)


@pytest.mark.parametrize(
    ("changes", "names"),
    [
        ({"repetitions": 1}, ["risk_by_estimator", "agreement"]),
        ({"sigma": [0.1, 1, 10]}, ["risk", "agreement"]),
        (
            {"priors": [{"normal": {"variance": [1, 2, 3]}}], "measures": ["coordinate_risk"]},
            ["coordinates", "risk", "agreement"],
        ),
        ({"estimators": [{"linear": {"factor": [0, 0.2, 0.4, 0.6, 1]}}]}, ["path", "agreement"]),
        (
            {"estimators": ["sure_soft"], "measures": ["optimism", "power"]},
            ["optimism", "risk_by_estimator", "power_by_estimator"],
        ),
        ({"estimators": [lambda x: 1 / 0]}, ["agreement"]),
        (
            {"priors": [{"normal": {"variance": [1, 2, 3]}}, {"laplace": {"scale": [1, 2, 4]}}], "means": ["zero"]},
            ["risk", "risk_2", "risk_by_estimator", "agreement"],
        ),
    ],
)
def test_every_study_gets_figures_whose_items_a_config_takes(changes, names, write):
    result = run(**{"repetitions": 200} | changes)
    charts = list(study_figures(Source(result)))
    assert [chart.name for chart in charts] == names
    assert not collisions(charts[0].draw())
    items = read_document(write("items.yaml", "".join(f"- {chart.item}\n" for chart in charts))).data
    asked = run(**{"repetitions": 200, "figures": items} | changes)
    assert [(chart.item, chart.caption) for chart in study_figures(Source(asked))] == [
        (chart.item, chart.caption) for chart in charts
    ]


@pytest.mark.parametrize("name", shipped_configs())
def test_in_the_gallery_nothing_collides_and_points_lie_on_their_curves(name):
    for key, figure in simstudy.load(ROOT / "results" / "reference" / name).figures().items():
        assert not collisions(figure), key
        for axis in figure.axes:
            points = {line.get_color(): line for line in drawn(axis, "simulated")}
            for curve in (line for line in drawn(axis, "exact") if line.get_linestyle() == "-"):
                x, y = points[curve.get_color()].get_data()
                assert np.abs(np.interp(x, *curve.get_data()) - y).max() < 0.3 * np.ptp(axis.get_ylim()), key


@pytest.fixture(scope="module")
def crowded():
    rules = [{"soft_threshold": {"threshold": k / 4, "label": f"{LONG} {k}"}} for k in range(11)]
    means = [{"sparse": {"count": [1, 2, 3, 4, 5], "value": [0.001, 0.1, 10, 123456.7]}}]
    return run(n=[10, 1000, 100_000], means=means, estimators=rules, repetitions=2)


@pytest.mark.parametrize(
    "keys",
    [
        {"x": "value", "log": "both"},
        {"x": "value", "panels": ["estimator", "n"], "by": "count", "log": "none"},
        {"x": "n", "relative_to": f"{LONG} 3", "where": {"count": 1}, "width": 3.3},
        {"x": "risk", "y": "estimator", "where": {"count": 1, "n": 10}},
        {"x": "estimator", "y": ["risk", "df"], "by": "n", "where": {"count": 1, "value": 10}},
        {
            "x": "theory",
            "y": "scenario",
            "by": "estimator",
            "where": {"n": 10},
            "width": 4,
            "labels": {"theory": "x" * 200},
        },
    ],
    ids=str,
)
def test_nothing_collides_with_long_names_many_panels_or_ten_series(crowded, keys):
    assert not collisions(crowded.plot(**keys))


def test_a_collision_would_be_seen(sweep):
    figure = sweep.plot(x="value")
    figure.axes[0].set_title(LONG)
    assert {(LONG, "the edge"), (LONG, figure.axes[1].get_title())} <= set(collisions(figure))


def test_series_differ_without_colour_and_what_is_left_out_is_said(crowded):
    chart = next(study_figures(Source(crowded)))
    assert "Only the first 10 of the 11" in chart.caption
    assert "12 of 15 panels" in chart.caption
    axis = crowded.plot(x="value", where={"n": 10, "count": 1}).axes[0]
    assert [line.get_marker() for line in drawn(axis, "simulated")] == list(MARKERS)


def test_a_pdf_embeds_its_fonts_however_it_is_saved(sweep):
    file = io.BytesIO()
    sweep.plot(x="value", where={"n": 5, "count": 1}).savefig(file, format="pdf")
    assert b"/FontFile2" in file.getvalue()
    assert b"/Type3" not in file.getvalue()


def test_only_labels_are_mathematics():
    rules = [{"james_stein": {"label": "$a$"}}, {"soft_threshold": {"threshold": [1, 2]}}]
    labels = {"Soft_Threshold": r"$\eta$", "norm": r"$\theta$ in \$"}
    figure = run(means=[{"constant": {"norm": [0, 1]}}], estimators=rules, labels=labels).plot()
    assert legend(figure)[:3] == [r"\$a\$", r"$\eta$ (threshold = 1)", r"$\eta$ (threshold = 2)"]
    assert figure.axes[-1].get_xlabel() == r"$\theta$ in \$"


def test_asking_for_figures_and_tables_simulates_nothing(tmp_path, computed):
    first = run(out=tmp_path, n=[5, 6, 7], estimators=["james_stein", "sure_soft"], repetitions=200)
    assert computed()
    shown = {
        "figures": [{"name": "mine", "x": "n", "relative_to": "sure_soft"}],
        "tables": [{"name": "main"}],
        "labels": {"n": "d"},
    }
    second = run(out=tmp_path, n=[5, 6, 7], estimators=["james_stein", "sure_soft"], repetitions=200, **shown)
    assert not computed()
    assert second.pairs.equals(first.pairs)
    assert simstudy.load(tmp_path).plot().axes[0].get_xlabel() == "d"
    assert (tmp_path / "figures" / "mine.pdf").exists()
    assert {file.name for file in (tmp_path / "tables").iterdir()} == {"main.tex", "main.md", "main.csv"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("figures:\n- {x: norm}\n- {x: nrom}", "line 7: figures.x: unknown column 'nrom'. Did you mean 'norm'"),
        ("figures:\n- x: norm\n  by: risk", "line 7.*'risk' is a result"),
        ("figures:\n- x: n\n  where:\n    norm: 7", "line 8.*no row has norm = 7"),
        ("figures:\n- {x: n, panels: n}", "line 6.*named twice"),
        ("figures:\n- {x: n, log: z}", "line 6: figures.log"),
        ("figures:\n- {name: ../up}", "line 6.*file's name"),
        ("figures:\n- {name: a}\n- {name: A}", "line 7.*two figures"),
        ("figures:\n- {y: df, relative_to: mle}", "line 6.*add mle"),
        ("tables:\n- {relative_to: soft_threshold}", "line 6.*names 2 estimators"),
        ("tables:\n- {value: norm}", "line 6.*a result is needed"),
        ("tables:\n- {colums: n}", "line 6.*Did you mean 'columns'"),
        ("labels:\n  n: size\n  norm: '$\\frac{1$'", "line 7: labels.norm.*not mathematics"),
        ("labels:\n  n: '$\\input{x}$'", "line 6.*not mathematics"),
        ("labels:\n  n: 'US$'", "line 6.*not closed"),
        ('labels:\n  n: "$\\beta$"', "line 6.*single quotes"),
        ("labels:\n  james_stien: JS", "line 6.*Did you mean 'james_stein'"),
    ],
)
def test_a_mistake_is_a_config_error_with_its_line(write, text, message):
    start = "n: 5\nmeans: [{constant: {norm: [0, 1]}}]\nrepetitions: 1e9\n"
    start += "estimators: [james_stein, soft_threshold: {threshold: [1, 2]}]\n"
    with pytest.raises(InputError, match=message):
        read_study(write("c.yaml", start + text))


@pytest.mark.parametrize(("width", "columns"), [(2.5, 1), (3.3, 1), (6.5, 2)])
def test_a_counterexample_is_drawn_at_any_width(width, columns):
    result = simstudy.load(ROOT / "results/reference/counterexample")
    figure = result.plot("counterexample_1", width=width)
    assert figure.get_figwidth() == width
    assert figure.axes[0].get_gridspec().ncols == columns
    assert not collisions(figure)
    assert not figure.axes[0].lines[1].is_dashed()
    with pytest.raises(InputError, match="takes only `width`"):
        result.plot("counterexample_1", x="n")


def test_a_simulated_ray_is_dashed():
    checks = [{"dominates": {"estimator": "sure_soft", "calls": 10**5}}]
    figure = run(n=10, means=["zero"], estimators=["sure_soft"], checks=checks).plot("counterexample_1")
    assert figure.axes[0].lines[0].is_dashed()
    assert legend(figure)[0].endswith("simulated")


def test_a_caption_speaks_of_the_divisor_that_was_used():
    views = [
        {"y": "power", "relative_to": "sure_soft"},
        {"y": "risk", "relative_to": "sure_soft"},
        {"relative_to": "mle"},
    ]
    result = run(means=["zero"], estimators=["mle", "sure_soft"], measures=["power"], figures=views, repetitions=200)
    empty, simulated, exact = [chart.caption for chart in study_figures(Source(result))][:3]
    assert "nothing to draw" in empty
    assert "divided" not in empty
    assert "on the same draws" in simulated
    assert "exact risk" not in simulated
    assert "divided by the MLE's exact risk" in exact


def test_a_result_of_the_first_release_can_be_shown():
    result = simstudy.load(DATA / "format_1")
    assert not any(map(collisions, result.figures().values()))
    table = result.table(relative_to=result.summary.estimator.iloc[-1])
    assert re.search("are bounds", table.caption)
