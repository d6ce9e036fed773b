"""Gravity field files, as the archives publish them and as people save them."""

import math
import re

import numpy as np
import pytest

import ftjax as ft

HEAD = """A field by Förste and others, whose
radius is not this line's business.
begin_of_head ======
modelname              Tiny
earth_gravity_constant 0.3986004415E+15
radius                 0.63781363E+07
max_degree             3
errors                 formal
key L M C S sigma_C sigma_S
end_of_head ======
"""
TERMS = {(n, m): ((n + m) * 1e-6, m * 1e-7) for n in (2, 3) for m in range(n + 1)}


def lines(terms=TERMS, key="gfc", more=""):
    return "".join(
        f"{key} {n} {m} {c:.15e} {s:.15e} 0.0 0.0{more}\n" for (n, m), (c, s) in terms.items()
    )


def unnormalised():
    def factor(n, m):
        return math.sqrt((2 - (m == 0)) * (2 * n + 1) / math.perm(n + m, 2 * m))

    terms = {key: np.multiply(value, factor(*key)) for key, value in TERMS.items()}
    return HEAD.replace("errors", "norm unnormalized\nerrors") + lines(terms)


CLEAN = HEAD + lines()
BY_ORDER = HEAD + lines(dict(sorted(TERMS.items(), key=lambda term: term[0][::-1])))
OLDER = dict.fromkeys(TERMS, (9.0, 9.0))
SAVED = {
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "latin-1": CLEAN.encode("latin-1"),
    "upper case": CLEAN.upper().encode(),
    "blank lines and tabs": CLEAN.replace("\n", "\n\n").replace(" ", "\t").encode(),
    "fortran": (HEAD + lines().replace("e", "D")).encode(),
    "by order": BY_ORDER.encode(),
    "no last line break": CLEAN.replace(" 0.0 0.0", "").rstrip().encode(),
    "with the first terms": (HEAD + "gfc 0 0 1.0 0.0\ngfc 1 1 0.0 0.0\n" + lines()).encode(),
    "any body's keyword": CLEAN.replace("earth_gravity", "gravity").encode(),
    "unnormalised": unnormalised().encode(),
    "time-variable": (HEAD + lines(key="gfct", more=" 20050101") + lines(OLDER, "trnd")).encode(),
    "in spans": (
        HEAD.replace("errors", "format icgem2.0\nerrors")
        + lines(OLDER, "gfct", " 19500101.0000 20030101.0000")
        + lines(TERMS, "gfct", " 20030101.0000 20500101.0000")
    ).encode(),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_every_form_gives_the_same_field(content, tmp_path):
    (path := tmp_path / "Field.GFC").write_bytes(content)
    field = ft.GravityField(path, 3)
    assert (field.name, field.body, field.radius) == ("tiny", "earth", pytest.approx(6378.1363))
    found = [(field.cosines[key], field.sines[key]) for key in TERMS]
    np.testing.assert_allclose(found, list(TERMS.values()), rtol=1e-12)
    assert not field.cosines[:2].any()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (lines(), "no end_of_head"),
        (CLEAN.replace("radius    ", "size"), "no radius"),
        (CLEAN[: CLEAN.index("gfc 3 0")], "stops at degree 2"),
        (CLEAN.replace("errors", "product_type topography\nerrors"), "product_type is 'topogr"),
        (HEAD + lines(TERMS | {(2, 2): (-422.0, -82.0)}), "order 2 has a size of 422"),
        (HEAD + "gfc 0 0 -1.28e-4 0\n" + lines(), "degree 0 is -0.000128.*topography"),
        (CLEAN + "gfc 3 3 1.0 0.0\n", "degree 3, order 3 again"),
        (CLEAN.replace("2.000000000000000e-06", "nan"), "line 11"),
        (CLEAN.replace("gfc 2 1", "gfc 1 2"), "line 12"),
        (CLEAN.replace("0.3986004415E+15", "0.42828E+14"), "tiny .* neither the Earth's"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(text, words, tmp_path):
    (path := tmp_path / "field.gfc").write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=words):
        ft.GravityField(path, 3)


def test_what_lies_past_the_degree_is_not_read(tmp_path):
    (path := tmp_path / "field.gfc").write_text(CLEAN + "damaged\n", encoding="utf-8")
    assert ft.GravityField(path, 2).cosines[2, 2] == 4e-6


@pytest.mark.parametrize("text", [CLEAN, BY_ORDER], ids=["by degree", "by order"])
@pytest.mark.parametrize("form", [".6e", ".9f"])
def test_a_file_cut_anywhere_is_refused(text, form, tmp_path):
    text = re.sub(r"\S+e[-+]0\d", lambda x: format(float(x[0]), form), text.replace(" 0.0 0.0", ""))
    for length in range(len(HEAD), len(text) - 1):
        (path := tmp_path / "field.gfc").write_text(text[:length], encoding="utf-8")
        with pytest.raises(ValueError, match=r"stops at degree|middle of a number|Write a term"):
            ft.GravityField(path, 3)


def test_a_zonal_field_needs_only_its_last_term_to_show_that_it_is_whole(tmp_path):
    zonal = HEAD + lines({(n, 0): TERMS[n, 0] for n in (2, 3)})
    (path := tmp_path / "field.gfc").write_text(zonal, encoding="utf-8")
    with pytest.raises(ValueError, match=r"add: gfc 3 3 0 0$"):
        ft.GravityField(path, 3)
    path.write_text(zonal + "gfc 3 3 0 0\n", encoding="utf-8")
    field = ft.GravityField(path, 3)
    assert list(field.cosines[2:, 0]) == [2e-6, 3e-6]
    assert not field.cosines[:, 1:].any()
