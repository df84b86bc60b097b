from argparse import Namespace
from pathlib import Path

from corpus.models import ABOUT
from corpus.projects import get_project
from dashboard.forms import AboutForm
from hellaswag.errors import WorkbenchError
from hellaswag.formats import archives, buckets
from hellaswag_site.commands.following import see_through
from hellaswag_site.commands.output import result
from workflow.releases import get_release, read_archive, start_release


def export(arguments: Namespace) -> None:
    project = get_project(arguments.project)
    is_remote = arguments.out.startswith(buckets.SCHEME)
    if not is_remote:
        archives.check_destination(Path(arguments.out))
    if arguments.version:
        release = get_release(project, arguments.version)
    else:
        job = start_release(
            project,
            unvalidated=arguments.unvalidated,
            judges=not arguments.no_judges,
            formats=arguments.also,
        )
        release = get_release(project, see_through(job).state["version"])
    out, warning = arguments.out, "Do not publish the folder private, which has the test answers."
    if is_remote:
        out = buckets.upload(read_archive(release, "public"), out, str(release))
        warning = "The test answers were not uploaded."
    else:
        archives.unpack([read_archive(release, part) for part in ("public", "private")], Path(out))
    record = release.record
    sizes = ", ".join(f"{size['items']:,} {split}" for split, size in record["splits"].items())
    lines = [f"Wrote {release} to {out}: {sizes}.", warning]
    if not record.get("about", {}).get("licence"):
        lines.append(
            "Its card states no licence. `hellaswag describe` sets one for the next release."
        )
    if flagged := record["validation"]["flagged_annotators"]:
        lines.append(
            f"It counts the votes of {flagged} flagged annotator(s): see `hellaswag exclude`."
        )
    if record["simulated"]:
        lines.append("Its votes are simulated, and its card says so.")
    lines += [
        f"  {f.filtered} against {f.unfiltered} unfiltered  {f.judge}" for f in release.findings
    ]
    data = {"project": project.slug, "out": out, "items": release.items}
    keys = ("version", "splits", "simulated", "unvalidated", "judges")
    result(arguments, data | {key: record[key] for key in keys}, "\n".join(lines))


def describe(arguments: Namespace) -> None:
    project = get_project(arguments.project)
    given = {name: value for name in ABOUT if (value := getattr(arguments, name)) is not None}
    form = AboutForm({name: getattr(project, name) for name in ABOUT} | given, instance=project)
    for name, errors in form.errors.items():
        raise WorkbenchError(f"--{name}: {errors[0]}")
    form.save()
    result(
        arguments, form.cleaned_data, "\n".join(f"{k}: {v}" for k, v in form.cleaned_data.items())
    )
