#!/usr/bin/env python3
"""Write the tables of built-in kinds and types in core/object/src/schema from Kubernetes' Go types.

Give the paths of git clones of kubernetes/api, apimachinery, apiextensions-apiserver and
kube-aggregator. OpenAPI cannot serve here: it does not say which empty values a field drops, and a
server publishes only its own version. `core/object/src/schema/types.rs` describes the formats.
"""

import json
import re
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

OLDEST_KINDS = 17
# The first is the version that the tests run. Where versions describe a field differently, it wins.
TYPED = [34, 33, 35, 36, 37]
NEWEST = max(TYPED)

# A subresource, and a message to a webhook.
NOT_RESOURCES = {("policy", "Eviction"), ("imagepolicy.k8s.io", "ImageReview")}
# These are marked by hand in Kubernetes, outside the generated code.
DEPRECATED = {("", "ComponentStatus"): {"deprecated": 19}, ("", "Endpoints"): {"deprecated": 33}}

SCALARS = {
    "string": "string",
    "bool": "boolean",
    "int32": "int32",
    "int64": "int64",
    "float64": "number",
    "[]byte": "bytes",
}
# These types decode themselves, so their Go fields say nothing about their JSON.
CUSTOM = {
    "Quantity": "quantity",
    "IntOrString": "int-or-string",
    "UID": "string",
    "NodeName": "string",
    "RawExtension": "any",
    "Time": "time",
    "MicroTime": "time",
    "Duration": "string",
    "FieldsV1": "any",
    "JSON": "any",
    "JSONSchemaPropsOrArray": "any",
    "JSONSchemaPropsOrBool": "any",
    "JSONSchemaPropsOrStringArray": "any",
}

DECLARATION = re.compile(
    r"^type (\w+) (?:= )?(?:struct ?\{\}|struct \{\n(.*?)^\}|([^\s/]+))", re.MULTILINE | re.DOTALL
)
FIELD = re.compile(r'\s*(?:(\w+)\s+)?([\w.*\[\]]+)\s+`[^`]*?json:"([^"]*)"')


def git(repository: str, *arguments: str) -> str:
    command = ["git", "-C", repository, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@cache
def revision(repository: str, minor: int) -> str:
    """The first release of a minor version, or the newest commit if it has no release yet."""
    tag = f"v0.{minor}.0"
    return tag if git(repository, "tag", "--list", tag) else "HEAD"


@cache
def files(repository: str, minor: int) -> list[str]:
    return git(repository, "ls-tree", "-r", "--name-only", revision(repository, minor)).split()


def markers(comment: str, name: str) -> list[str]:
    return re.findall(rf"^\s*// \+{name}=(.*?)\s*$", comment, re.MULTILINE)


@dataclass(frozen=True)
class Package:
    """One version of one API group, in one release."""

    path: str
    minor: int

    def read(self, pattern: str) -> str:
        _, module, folder = self.path.split("/", 2)
        repository = REPOSITORIES[module]
        names = [
            name
            for name in files(repository, self.minor)
            if re.fullmatch(f"{folder}/{pattern}", name)
        ]
        at = revision(repository, self.minor)
        return "\n".join(git(repository, "show", f"{at}:{name}") for name in names)

    @property
    def prefix(self) -> str:
        return ".".join(self.path.split("/")[-2:])


@cache
def source(package: Package) -> str:
    return package.read(r"(?:types|types_jsonschema|group_version)\.go")


@cache
def declarations(package: Package) -> dict[str, tuple[str, str, str]]:
    """For each type: the text above it, the body of a struct, and the target of an alias."""
    found, end = {}, 0
    for match in DECLARATION.finditer(source(package)):
        found[match[1]] = (source(package)[end : match.start()], match[2] or "", match[3] or "")
        end = match.end()
    return found


def resolve(package: Package, name: str) -> tuple[Package, str]:
    alias, _, own = name.rpartition(".")
    if not alias:
        return package, own
    imported = re.search(
        rf'^\s*(?:import )?{alias} "(.*)"|"(.*/{alias})"', source(package), re.MULTILINE
    )
    assert imported, f"{package.path} does not import {alias}"
    return Package(imported[1] or imported[2], package.minor), own


@dataclass
class Member:
    type: str
    flags: list[str]
    minors: set[int] = field(default_factory=set)


@dataclass
class Structure:
    is_atomic: bool
    members: dict[str, Member] = field(default_factory=dict)
    minors: set[int] = field(default_factory=set)


STRUCTURES: dict[str, Structure] = {}


def add_type(package: Package, go: str, known_as: str = "") -> str:
    """Returns the table's spelling of a Go type. A renamed structure keeps the name `known_as`."""
    if go in SCALARS:
        return SCALARS[go]
    if go.startswith("*"):
        return add_type(package, go[1:], known_as)
    if container := re.fullmatch(r"(\[\]|map\[[\w.]+\])(.*)", go):
        prefix = "[]" if container[1] == "[]" else "{}"
        return prefix + add_type(package, container[2], known_as.removeprefix(prefix))
    if custom := CUSTOM.get(go.rpartition(".")[2]):
        return custom
    package, go = resolve(package, go)
    comment, _, target = declarations(package)[go]
    if target:
        return add_type(package, target, known_as)
    name = known_as if known_as in STRUCTURES else f"{package.prefix}.{go}"
    structure = STRUCTURES.setdefault(name, Structure("atomic" in markers(comment, "structType")))
    if package.minor not in structure.minors:
        structure.minors.add(package.minor)
        add_members(structure, package, go)
    return name


def add_members(structure: Structure, package: Package, go: str) -> None:
    _, body, target = declarations(package)[go]
    if target:
        add_members(structure, *resolve(package, target))
    comment = ""
    for line in body.splitlines():
        match = FIELD.match(line)
        if not match:
            comment += line + "\n"
            continue
        name, *options = match[3].split(",")
        if not name:
            add_members(structure, *resolve(package, match[2]))
        elif name != "-":
            known = structure.members.get(name)
            own_type = add_type(package, match[2], known.type if known else "")
            member = known or Member(own_type, flags(package, match[2], options, comment))
            if member.type != own_type:
                print(f"{go}.{name} is {own_type} in 1.{package.minor}", file=sys.stderr)
                member.type = "any"
            structure.members[name] = member
            member.minors.add(package.minor)
        comment = ""


def flags(package: Package, go: str, options: list[str], comment: str) -> list[str]:
    found = []
    if go.startswith("*") or "omitzero" in options:
        found.append("optional")
    if not options:
        found.append("always")
    if "atomic" in markers(comment, "(?:map|struct)Type"):
        found.append("atomic")
    list_type = markers(comment, "listType")
    if list_type == ["set"]:
        found.append("set")
    elif list_type == ["map"]:
        found.append("keys=" + ",".join(markers(comment, "listMapKey")))
    for default in markers(comment, "default"):
        if constant := re.fullmatch(r"ref\((\w+)\)", default):
            default = re.findall(rf'\b{constant[1]}\s+\w+ = (".*")', source(package))[0]
        found.append("default=" + json.dumps(json.loads(default), separators=(",", ":")))
    return found


def lifetime(minors: set[int], whole: set[int]) -> list[str]:
    """When a field came and went, where that differs from its structure's `whole` life."""
    since = [f"since={min(minors)}"] if min(minors) > min(whole) else []
    return since + ([f"removed={max(minors) + 1}"] if max(minors) < max(whole) else [])


def packages(minor: int) -> list[Package]:
    pattern = r"(?:pkg/apis/)?\w+/v\d\w*(?=/types\.go$)"
    return [
        Package(f"k8s.io/{module}/{match[0]}", minor)
        for module, repository in REPOSITORIES.items()
        for name in files(repository, minor)
        if module != "apimachinery" and (match := re.match(pattern, name))
    ]


@dataclass
class Kind:
    plural: str
    scope: str
    minors: set[int] = field(default_factory=set)
    lifecycle: dict[str, int] = field(default_factory=dict)
    type: str = ""


def plural_of(kind: str) -> str:
    name = kind.lower()
    if name.endswith("y"):
        return name[:-1] + "ies"
    return name + ("es" if name.endswith(("ss", "us")) else "" if name.endswith("s") else "s")


def lifecycle_of(kind: str, code: str) -> dict[str, int]:
    """The releases that deprecate and remove a kind."""
    pattern = rf"\(in \*{kind}\) APILifecycle(Deprecated|Removed)\(.*\n\s*return 1, (\d+)"
    return {step.lower(): int(minor) for step, minor in re.findall(pattern, code)}


def read_kinds() -> dict[tuple[str, str], Kind]:
    kinds: dict[tuple[str, str], Kind] = {}
    for minor in range(OLDEST_KINDS, NEWEST + 1):
        for package in packages(minor):
            group = re.findall(r'GroupName = "(.*)"', package.read(r"register\.go"))[0]
            api_version = f"{group}/{package.path.rpartition('/')[2]}".removeprefix("/")
            lifecycle = package.read(r"zz_generated\.prerelease-lifecycle\.go")
            for name, (comment, _, _) in declarations(package).items():
                # Binding is the one resource for which no client is generated.
                is_resource = "+genclient\n" in comment or name == "Binding"
                if not is_resource or (group, name) in NOT_RESOURCES:
                    continue
                scope = "Cluster" if "+genclient:nonNamespaced" in comment else "Namespaced"
                kind = kinds.setdefault((api_version, name), Kind(plural_of(name), scope))
                kind.minors.add(minor)
                kind.lifecycle = lifecycle_of(name, lifecycle) | DEPRECATED.get((group, name), {})
                GO_PACKAGES[api_version] = package.path
    return kinds


def kind_line(api_version: str, name: str, kind: Kind) -> str:
    steps = dict(kind.lifecycle)
    if min(kind.minors) > OLDEST_KINDS:
        steps["since"] = min(kind.minors)
    if max(kind.minors) < NEWEST:
        steps["removed"] = min(steps.get("removed", NEWEST), max(kind.minors) + 1)
    words = [api_version, name, kind.plural, kind.scope, kind.type or "-"]
    return " ".join(words + [f"{step}={minor}" for step, minor in steps.items()]) + "\n"


def main() -> None:
    kinds = read_kinds()
    for minor in TYPED:
        for (api_version, name), kind in kinds.items():
            if minor in kind.minors and minor < kind.lifecycle.get("removed", minor + 1):
                kind.type = add_type(Package(GO_PACKAGES[api_version], minor), name)
    lines = []
    for name, structure in sorted(STRUCTURES.items()):
        lines.append(name + " atomic" * structure.is_atomic + "\n")
        for key, member in sorted(structure.members.items()):
            words = [key, member.type, *member.flags, *lifetime(member.minors, structure.minors)]
            lines.append(" " + " ".join(words) + "\n")
    folder = Path(__file__).parent.parent / "core/object/src/schema"
    (folder / "types.txt").write_text("".join(lines))
    (folder / "kinds.txt").write_text("".join(kind_line(*key, kinds[key]) for key in sorted(kinds)))


MODULES = ["api", "apimachinery", "apiextensions-apiserver", "kube-aggregator"]
REPOSITORIES = dict(zip(MODULES, sys.argv[1:]))
GO_PACKAGES: dict[str, str] = {}

if __name__ == "__main__":
    if len(sys.argv) != len(MODULES) + 1:
        sys.exit(__doc__)
    main()
