from argparse import Namespace

from corpus.projects import get_project
from hellaswag.formats import archives
from hellaswag.formats.release import TEST_LABELS
from hellaswag_site.commands.following import see_through
from hellaswag_site.commands.output import result
from workflow.releases import get_release, read_archive, start_release


def export(arguments: Namespace) -> None:
    project = get_project(arguments.project)
    archives.check_destination(arguments.out)
    if arguments.version:
        release = get_release(project, arguments.version)
    else:
        job = start_release(
            project, unvalidated=arguments.unvalidated, judges=not arguments.no_judges
        )
        release = project.releases.get(pk=see_through(job).state["release"])
    archives.unpack([read_archive(release, part) for part in ("public", "private")], arguments.out)
    record = release.record
    sizes = ", ".join(f"{size['items']:,} {split}" for split, size in record["splits"].items())
    lines = [f"Wrote {release} to {arguments.out}: {sizes}.", f"Do not publish {TEST_LABELS}."]
    if flagged := record["validation"]["flagged_annotators"]:
        lines.append(
            f"It counts the votes of {flagged} flagged annotator(s): see `hellaswag exclude`."
        )
    if record["simulated"]:
        lines.append("Its votes are simulated, and its card says so.")
    lines += [
        f"  {f.filtered} against {f.unfiltered} unfiltered  {f.judge}" for f in release.findings
    ]
    data = {"project": project.slug, "out": str(arguments.out), "items": release.items}
    keys = ("version", "splits", "simulated", "unvalidated", "judges")
    result(arguments, data | {key: record[key] for key in keys}, "\n".join(lines))
