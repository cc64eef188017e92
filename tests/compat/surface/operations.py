"""What an operator's scripts and files name: commands, options, policy rules, metrics and entry points."""

import click

from tests.compat.surface.comparison import at, default_of, facts


def command_surface(command, path="commands > drydock"):
    surface = {path: {}}
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    for parameter in command.params:
        is_argument = parameter in arguments
        names = [f"argument {arguments.index(parameter) + 1}"] if is_argument else parameter.opts
        for name in (*names, *parameter.secondary_opts):
            surface[at(path, name)] = facts(
                # Another spelling of a required flag asks nothing new of a caller.
                required=parameter.required and name == names[0],
                takes="nothing" if getattr(parameter, "is_flag", False) else parameter.type.name.split()[0],
                repeats=parameter.multiple or parameter.nargs == -1,
                limited_to=sorted(map(str, getattr(parameter.type, "choices", ()))),
                least=getattr(parameter.type, "min", None),
                most=getattr(parameter.type, "max", None),
                default=default_of(parameter.default) if parameter.default else None,
                variable=parameter.envvar,
            )
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            surface |= command_surface(command.get_command(context, name), at(path, name))
    return surface


def option_surface(sections):
    return {
        at("options", f"[{section}] {option.dest}"): facts(
            type=type(option.type).__name__,
            default=repr(option.default),
            required=option.required,
            limited_to=sorted(map(str, getattr(option.type, "choices", None) or ())),
            least=getattr(option.type, "min", None),
            most=getattr(option.type, "max", None),
        )
        for section, options in sections
        for option in options
    } | {"options": {}}


def policy_surface(rules):
    return {at("policy", rule.name): {"check": rule.check_str} for rule in rules}


def metric_surface(registry):
    """A label shows on /metrics only once it has a sample, so this asks the collectors."""
    return {
        at("metrics", family.name): facts(type=family.type, includes=list(collector._labelnames))
        for collector in registry._collector_to_names
        for family in collector.describe()
    }


def entry_point_surface(project):
    groups = project["entry-points"] | {"console_scripts": project["scripts"]}
    return {at("entry points", group): {"includes": sorted(names)} for group, names in groups.items()}
