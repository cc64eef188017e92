"""The registry of a simulated BIOS, and the checks that its BMC makes by it."""

from drydock.objects.hardware.attributes import Attributes
from drydock.sim.components.bios_makers import Attribute, BiosMaker
from drydock.sim.messages import ROOT, Document, RefusalError, collection, resource

REGISTRIES = f"{ROOT}/Registries"
_TYPES = {bool: "Boolean", int: "Integer", str: "String"}


def registry_document(path: str, maker: BiosMaker, current: Attributes, is_live: bool) -> Document | None:
    """A registry that `is_live`, as a Dell's is, marks what is read-only with the values as they are now."""
    listed, file = f"{REGISTRIES}/{maker.registry_listed}", f"{REGISTRIES}/en/{maker.registry_listed}.json"
    if path == REGISTRIES:
        return collection(path, [listed])
    if path == listed:
        places = [{"Language": "ja", "Uri": file.replace("/en/", "/ja/")}, {"Language": "en", "Uri": file}]
        return resource(path, Location=places)
    if path != file:
        return None
    entries = [
        _entry(name, one, maker, one.is_read_only or (is_live and not is_unlocked(one, current)))
        for name, one in maker.attributes.items()
    ]
    dependencies = [_dependency(name, one, *one.needs) for name, one in maker.attributes.items() if one.needs]
    return resource(path, RegistryEntries={"Attributes": entries, "Dependencies": dependencies})


def is_unlocked(attribute: Attribute, values: Attributes) -> bool:
    return attribute.needs is None or values[attribute.needs[0]] == attribute.needs[1]


def check_write(name: str, value: object, maker: BiosMaker, current: Attributes) -> None:
    attribute = maker.attributes.get(name)
    if attribute is None or (attribute.is_hidden_meanwhile and not is_unlocked(attribute, current)):
        raise RefusalError(400, "PropertyUnknown", f"{name} is not an attribute.", name)
    if attribute.is_read_only or not is_unlocked(attribute, current):
        raise RefusalError(400, "PropertyNotWritable", f"{name} is read-only.", name)
    if type(value) is not type(attribute.default):
        raise RefusalError(400, "PropertyValueTypeError", f"{name} has another type.", name)
    size, (lowest, highest) = len(value) if isinstance(value, str) else value, attribute.bounds or (0, -1)
    is_out = isinstance(size, int) and (size < lowest or 0 <= highest < size)
    if is_out or (attribute.choices and value not in attribute.choices):
        raise RefusalError(400, "PropertyValueNotInList", f"{value} is not a value of {name}.", name)


def _entry(name: str, attribute: Attribute, maker: BiosMaker, is_read_only: bool) -> Document:
    kind = "Enumeration" if attribute.choices else _TYPES[type(attribute.default)]
    entry: Document = {"AttributeName": name, "Type": kind, "ReadOnly": is_read_only}
    if attribute.choices:
        entry["Value"] = [
            {"ValueName": str(number) if maker.numbers_values else choice, "ValueDisplayName": choice}
            for number, choice in enumerate(attribute.choices)
        ]
    keys = ("LowerBound", "UpperBound") if kind == "Integer" else ("MinLength", "MaxLength")
    return entry | dict(zip(keys, attribute.bounds or (), strict=False))


def _dependency(name: str, attribute: Attribute, other: str, value: str) -> Document:
    source = {"MapFromAttribute": other, "MapFromProperty": "CurrentValue", "MapFromCondition": "NEQ"}
    effect = {"MapToProperty": "Hidden" if attribute.is_hidden_meanwhile else "ReadOnly", "MapToValue": True}
    mapping = {"MapFrom": [source | {"MapFromValue": value}], "MapToAttribute": name, **effect}
    return {"DependencyFor": name, "Type": "Map", "Dependency": mapping}
