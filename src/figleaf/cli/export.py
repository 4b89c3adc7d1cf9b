"""`figleaf export`."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from figleaf.cli.console import UNREAD, open_case, say
from figleaf.cli.options import CaseFile, Overwrite, PasswordFile
from figleaf.cli.status import replaced_alerts, unfinished
from figleaf.errors import PreviewError, SetupError
from figleaf.options import (
    EDL_JOIN,
    EDL_PAD,
    DecisionChoice,
    ExportFormat,
    KindChoice,
    StatusChoice,
)
from figleaf.outputs.formatting import counted, printable

if TYPE_CHECKING:
    from figleaf.case.filters import Filter
    from figleaf.case.reader import Case
    from figleaf.results import Listed

_ANY = "Only these. Repeatable."
_REPORT_SIDE = 240
_BY_SUFFIX = {"html": ExportFormat.HTML, "htm": ExportFormat.HTML, "csv": ExportFormat.CSV}
_SKIP_LISTS = (ExportFormat.EDL, ExportFormat.VTT)


def export(
    case: CaseFile,
    form: Annotated[
        ExportFormat | None,
        typer.Option(
            "--format", case_sensitive=False, help="[default: html or csv by --out, or else jsonl]"
        ),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|DIR",
            help="A folder for edl and vtt. [default: standard output, or beside each video]",
        ),
    ] = None,
    overwrite: Overwrite = False,
    flagged: Annotated[bool, typer.Option("--flagged", help="Only flagged files.")] = False,
    alerts: Annotated[
        bool, typer.Option("--alerts", help="Only files in an alert hash set.")
    ] = False,
    min_severity: Annotated[
        int | None, typer.Option(min=0, max=4, metavar="N", help="Only this severity or higher.")
    ] = None,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, metavar="X", help="Only this score or higher.")
    ] = None,
    status: Annotated[
        list[StatusChoice] | None, typer.Option(case_sensitive=False, help=_ANY)
    ] = None,
    kind: Annotated[list[KindChoice] | None, typer.Option(case_sensitive=False, help=_ANY)] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME", help=_ANY)] = None,
    decision: Annotated[
        list[DecisionChoice] | None, typer.Option(case_sensitive=False, help=_ANY)
    ] = None,
    under: Annotated[
        str | None, typer.Option(metavar="PATH", help="Only what is in this folder or archive.")
    ] = None,
    replaced: Annotated[
        bool, typer.Option("--replaced", help="The old results of files that have changed.")
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=0, max=1 << 62, metavar="N", help="Only the worst N.")
    ] = None,
    pictures: Annotated[
        bool, typer.Option("--pictures", help="html: add a blurred thumbnail of each finding.")
    ] = False,
    passwords: PasswordFile = None,
    unreviewed: Annotated[
        bool, typer.Option("--unreviewed", help="labels: include files that nobody has reviewed.")
    ] = False,
    glimpses: Annotated[
        bool, typer.Option(help="edl, vtt: also skip glimpses (brief, weak detections).")
    ] = True,
    pad: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="edl, vtt: widen each cut at both ends.")
    ] = EDL_PAD,
    join: Annotated[
        float,
        typer.Option(min=0, metavar="SECONDS", help="edl, vtt: merge cuts that are this close."),
    ] = EDL_JOIN,
) -> int:
    """Export a case's results, worst first, with review decisions applied.

    A scan of the case may be running.

    Exit status: 1 if a video's skip list is missing or incomplete, or a thumbnail was left out.
    """
    from figleaf.case.filters import Filter
    from figleaf.fileio import suffix_of

    form = form or _BY_SUFFIX.get(suffix_of(out or ""), ExportFormat.JSONL)
    for option, is_given, formats in (
        ("--pictures", pictures, (ExportFormat.HTML,)),
        ("--unreviewed", unreviewed, (ExportFormat.LABELS,)),
        ("--no-glimpses", not glimpses, _SKIP_LISTS),
        ("--pad", pad != EDL_PAD, _SKIP_LISTS),
        ("--join", join != EDL_JOIN, _SKIP_LISTS),
    ):
        if is_given and form not in formats:
            raise SetupError(f"{option} has no effect on {form}: it is for {' and '.join(formats)}")
    if passwords is not None and not (
        pictures or (form is ExportFormat.LABELS and kind == ["text"])
    ):
        raise SetupError("--passwords has no effect without --pictures, or labels of --kind text")
    chosen = Filter(
        flagged,
        alerts,
        min_severity,
        min_score,
        status or (),
        kind or (),
        label or (),
        decision or (),
        under,
        replaced=replaced,
    )
    job = _Export(
        form, out, overwrite, chosen, limit, pictures, passwords, unreviewed, glimpses, pad, join
    )
    with open_case(case) as opened:
        return job.run(opened)


@dataclass
class _Export:
    form: ExportFormat
    out: str | None
    overwrite: bool
    chosen: "Filter"
    limit: int | None
    with_pictures: bool
    passwords: str | None
    with_unreviewed: bool
    with_glimpses: bool
    pad: float
    join: float
    _faults: int = 0

    def run(self, case: "Case") -> int:
        from figleaf.outputs.destination import writing

        case.hold_still()
        for warning in self._warnings(case):
            say(warning)
        if self.form in _SKIP_LISTS:
            self._skip_lists(case)
        else:
            if self.out is not None:
                case.refuse_as_output(self.out)
            encoding = (
                "utf-8-sig" if self.form is ExportFormat.CSV else "utf-8"
            )  # Excel needs the mark
            to_file = self.out is not None and writing(self.out, encoding, self.overwrite)
            with to_file or nullcontext(sys.stdout) as stream:
                self._write(case, stream)
        return UNREAD if self._faults else 0

    def _warnings(self, case: "Case") -> list[str]:
        found = [unfinished(case), None if self.chosen.replaced else replaced_alerts(case)]
        return list(filter(None, found))

    def _write(self, case: "Case", out: TextIO) -> None:
        from figleaf.outputs.csv import write_csv
        from figleaf.outputs.jsonl import json_line
        from figleaf.outputs.labels import labelled
        from figleaf.scanning.own_verdict import without_members

        files = case.listed(self.chosen, self.limit)
        if self.form is ExportFormat.JSONL:
            out.writelines(f"{json_line(file.result)}\n" for file in files)
        elif self.form is ExportFormat.CSV:
            write_csv((file.result for file in files), out)
        elif self.form is ExportFormat.LABELS:
            # Training and evaluation read only a file's own content. A member has its own row.
            own = (file._replace(result=without_members(file.result)) for file in files)
            self._labels(labelled(own, self.with_unreviewed), out)
        else:
            self._report(case, out)

    def _labels(self, files: Iterable["Listed"], out: TextIO) -> None:
        from figleaf.outputs.labels import write_labels, write_text_labels
        from figleaf.previews.pool import Previews

        if list(self.chosen.kind) != ["text"]:
            count = write_labels(files, out)
        else:
            with Previews(self.passwords) as previews:

                def read(file: "Listed") -> str:
                    return "\n\n".join(
                        it["text"] for it in self._show(previews, "passages", file) or ()
                    )

                count = write_text_labels(files, out, read)
        more = "" if self.with_unreviewed else " from review; --unreviewed adds the model's own"
        say(f"Labels for {counted(count, 'file')}{more}.")

    def _report(self, case: "Case", out: TextIO) -> None:
        from figleaf.outputs.html_report import write_report
        from figleaf.previews.pool import Previews

        given = {**asdict(self.chosen), "limit": self.limit}
        named = {
            name: value for name, value in given.items() if value or value is self.limit is not None
        }
        about = {
            "case": Path(case.path).name,
            "runs": case.runs(),
            "warnings": self._warnings(case),
            "selection": "; ".join(
                f"{name.replace('_', ' ')} {_worded(it)}".strip() for name, it in named.items()
            ),
        }
        with Previews(self.passwords) as previews:

            def picture(file: "Listed") -> Any:
                place = _worst_place(file)
                return place and self._show(previews, "picture", file, side=_REPORT_SIDE, **place)

            write_report(
                about,
                lambda: case.listed(self.chosen, self.limit),
                picture if self.with_pictures else None,
                out,
            )

    def _show(self, previews: Any, view: str, file: "Listed", **arguments: Any) -> Any:
        try:
            return previews.show(view, [file], **arguments)
        except PreviewError as error:
            self._faults += 1
            what = "thumbnail" if view == "picture" else view
            say(f"figleaf: left out the {what} of {file.result.path}: {error}")
            return None

    def _skip_lists(self, case: "Case") -> None:
        from figleaf.case.filters import Filter
        from figleaf.outputs.skip_lists import SkipLists

        def flagged_inside(film: "Listed") -> str | None:
            inside = case.listed(Filter(flagged=True, under=film.result.path))
            members = (
                it for it in inside if it.location == film.location and it.member != film.member
            )
            return next((it.result.path for it in members), None)

        folder = None if self.out is None else Path(self.out)
        if folder is not None and folder.exists() and not folder.is_dir():
            raise SetupError(f"{folder} is not a folder")
        lists = SkipLists(
            self.form.value,
            folder,
            self.pad,
            self.join,
            self.with_glimpses,
            self.overwrite,
            case.refuse_as_output,
            flagged_inside,
        )
        written = without = 0
        for video, path, remark, is_fault in lists.write(
            case.listed(replace(self.chosen, kind=["video"]), self.limit)
        ):
            written, without = written + bool(path), without + (not path)
            self._faults += is_fault
            if path:
                print(printable(str(path)))
            if remark:
                say(f"{'Incomplete' if path else 'None'} for {video}: {remark}")
        videos = counted(written, "video")
        say(f"{self.form.value.upper()} for {videos}; {without:,} left without one.")


def _worst_place(file: "Listed") -> dict[str, Any] | None:
    result = file.result
    if result.width is None:  # a score may be that of a member
        return None
    answer = result.review.model if result.review and not result.flagged else result
    if spans := [*answer.segments, *answer.glimpses]:
        worst = max(spans, key=lambda span: (span.severity, span.rank_score))
        return {"time": (worst.start + worst.end) / 2, "track": worst.track}
    if answer.objects or result.kind == "image":
        return {"page": answer.objects[0].page or 0 if answer.objects else 0}
    return {"time": (result.duration or 0) / 2}


def _worded(value: object) -> str:
    return (
        "" if value is True else ", ".join(value) if isinstance(value, list | tuple) else str(value)
    )
