"""The names of parts, regions and measurements as people read them."""

_PARTS = {"lv": "left ventricle", "rv": "right ventricle", "la": "left atrium", "ra": "right atrium"}
_ARTERY_REGIONS = ("pulmonary_wall", "pulmonary_blood", "pulmonary_outlet")
_ABBREVIATIONS = (*_PARTS, "bsa", "bmi", "ef", "esv", "id")
_WORDS = {"min": "least", "max": "greatest", "aorto": "aorto-"}

# A suffix comes before any shorter one that it ends with.
_UNITS = {
    "_ml_m2": "ml/m²",
    "_g_m2": "g/m²",
    "_mm2": "mm²",
    "_m2": "m²",
    "_ml": "ml",
    "_mm": "mm",
    "_cm": "cm",
    "_kg": "kg",
    "_g": "g",
    "_deg": "°",
    "_percent": "%",
}


def region_words(name: str) -> str:
    """Of a part, a region or several that are joined by "+": "Left ventricle wall", for lv_wall."""
    regions = []
    for region in name.split("+"):
        spelt_out = region.replace("pulmonary", "pulmonary_artery") if region in _ARTERY_REGIONS else region
        regions.append(" ".join(_PARTS.get(word, word) for word in spelt_out.split("_")))
    return _capitalised(" and ".join(regions))


def measurement_words(name: str) -> str:
    """Of a measurement or a covariate: "LV volume (ml)", for lv_volume_ml."""
    suffix = next((suffix for suffix in _UNITS if name.endswith(suffix)), "")
    words = name.removesuffix(suffix).split("_")
    text = " ".join(word.upper() if word in _ABBREVIATIONS else _WORDS.get(word, word) for word in words)
    text = _capitalised(text.replace("- ", "-"))
    return f"{text} ({_UNITS[suffix]})" if suffix else text


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
