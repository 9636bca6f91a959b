"""`pulse rules project`."""

from pulse.cli import output
from pulse.cli.options import Command, argument, option
from pulse.cli.rules_options import PlaceOptions
from pulse.fleet.rules import model
from pulse.fleet.rules.projects import Manifest
from pulse_io.text import one_line


class ProjectAdd(PlaceOptions):
    """List a project in the manifest. Nothing is written in the project itself."""

    path: str = argument("PATH", "The project's folder, or any folder in its git work tree.")
    name: str | None = option(
        "NAME", lambda text: model.name(text, "it"), "What rules call it; else its folder's name."
    )

    def execute(self) -> int:
        with self.places.editing():
            manifest = Manifest(self.places)
            project, new = manifest.add(self.path, self.name)
        words = f"{'added' if new else 'already listed as'} {project.name}: {project.path}"
        value = {"project": project.name, "path": project.path, "added": new}
        output.report(self.json, value, [words])
        if sum(each.name == project.name for each in manifest.projects) > 1:
            cure = self.suggest("project", "add", project.path, "--name", "NAME")
            output.say(f"the name {project.name!r} is now ambiguous", f"next: {cure}")
        return 0


class ProjectList(PlaceOptions):
    """List the projects, each as active, complete or missing."""

    def execute(self) -> int:
        found = [(each.name, each.state, each.path) for each in Manifest(self.places).projects]
        rows = [[one_line(cell, 300) for cell in row] for row in found]
        lines = output.table([("PROJECT", "STATE", "PATH"), *rows])
        if not found:
            lines = [f"no projects; next: {self.suggest('project', 'add', 'PATH')}"]
        projects = [{"project": name, "state": state, "path": path} for name, state, path in found]
        value = {"projects": projects, "path": self.places.manifest}
        output.report(self.json, value, output.for_reader(lines))
        return 0


class ProjectRemove(PlaceOptions):
    """Take a project off the manifest. Its folder is left alone."""

    project: str = argument("PROJECT", "Its name or its path.")

    def execute(self) -> int:
        with self.places.editing():
            project = Manifest(self.places).remove(self.project)
        value = {"project": project.name, "path": project.path}
        output.report(self.json, value, [f"removed {project.name}: {project.path}"])
        return 0


class RulesProject(Command):
    """Keep the manifest of the projects that rules look at. Disks are never scanned."""

    subcommands = {"add": ProjectAdd, "list": ProjectList, "remove": ProjectRemove}
