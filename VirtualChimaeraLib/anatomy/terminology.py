"""SNOMED CT codes for the heart's regions, as DICOM's list in Slicer has them."""

_CONTEXT = "Segmentation category and type - DICOM master list"
_CATEGORY = "SCT^123037004^Anatomical Structure"
_REGION_CONTEXT = "Anatomic codes - DICOM master list"

# That list has no code for a chamber's wall or blood alone, so both have the chamber's.
_TYPES = {
    "lv": "87878005^Left ventricle",
    "rv": "53085002^Right ventricle",
    "la": "82471001^Left atrium",
    "ra": "73829009^Right atrium",
    "aorta": "15825003^Aorta",
    "pulmonary": "81040000^Pulmonary artery",
    "mitral_valve": "91134007^Mitral Valve",
    "tricuspid_valve": "46030003^Tricuspid Valve",
    "aortic_valve": "34202007^Aortic Valve",
    "pulmonary_valve": "39057004^Pulmonary valve",
    "left_atrial_appendage": "33626005^Left auricular appendage",
    "left_superior_pulmonary_vein": "43863001^Superior left pulmonary vein",
    "left_inferior_pulmonary_vein": "51249003^Inferior left pulmonary vein",
    "right_superior_pulmonary_vein": "8629005^Superior right pulmonary vein",
    "right_inferior_pulmonary_vein": "113273001^Inferior right pulmonary vein",
    "superior_vena_cava": "48345005^Superior vena cava",
    "inferior_vena_cava": "64131007^Inferior vena cava",
}


def terminology_entry(region: str) -> str:
    """The value of a Slicer segment's TerminologyEntry tag, or "" for a region that has no code."""
    code = _TYPES.get(region.removesuffix("_wall").removesuffix("_blood"))
    return f"{_CONTEXT}~{_CATEGORY}~SCT^{code}~^^~{_REGION_CONTEXT}~^^~^^" if code else ""
