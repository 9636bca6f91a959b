"""An option or an argument, declared as an attribute of a class."""

from collections.abc import Callable

from pulse_io.hints import Any, Literal


class Param:
    def __init__(
        self,
        kind: Literal["flag", "option", "argument", "rest"],
        help: str,
        metavar: str = "",
        parse: Callable[[str], Any] = str,
        *,
        default: Any = None,
        many: bool = False,
        required: bool = False,
        name: str = "",
        short: str = "",
        group: str | None = None,
        needs: str | None = None,
        spell: Callable[[Any], str] = str,
    ) -> None:
        self.kind, self.help, self.metavar, self.parse = kind, help, metavar, parse
        self.default, self.many, self.required = default, many, required
        self.name, self.short = name, short
        #: The heading that help lists it under.
        self.group = group
        #: The option without which this one means nothing.
        self.needs = needs
        #: Writes a value so that `parse` reads it back, less any secret.
        self.spell = spell

    def __set_name__(self, _owner: type, attribute: str) -> None:
        spelled = "--" + attribute.rstrip("_").replace("_", "-")
        self.name = self.name or (spelled if self.kind in ("flag", "option") else self.metavar)

    def words(self, value: Any) -> list[str]:
        """The words that would give this option that value."""
        if self.kind == "flag":
            return [self.name] if value else []
        values = value if self.many else () if value in (None, self.default) else (value,)
        return [word for each in values for word in (self.name, self.spell(each))]


def flag(help: str, **details: Any) -> Any:
    """`--name`, true when given."""
    return Param("flag", help, default=False, **details)


def option(metavar: str, parse: Callable[[str], Any], help: str, **details: Any) -> Any:
    """`--name VALUE`. With `many=True` it may be repeated, and gives a list."""
    return Param("option", help, metavar, parse, **details)


def argument(metavar: str, help: str, **details: Any) -> Any:
    """A positional word, required unless it has a `default`. With `many=True`, all that remain."""
    return Param("argument", help, metavar, required="default" not in details, **details)


def rest(metavar: str, help: str, *, required: bool = True) -> Any:
    """A wrapped command: everything from the first word that is not one of our options."""
    return Param("rest", help, metavar, many=True, required=required)


def declared(owner: type) -> dict[str, Param]:
    """The class's own declarations, by attribute."""
    return {key: value for key, value in vars(owner).items() if isinstance(value, Param)}
