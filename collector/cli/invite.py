"""`speechnorms invite`"""

from pathlib import Path

import click

from speechnorms.collector.cli._shared import own_device_option, study_folder


@click.command("invite")
@study_folder
@click.argument("labels", nargs=-1)
@click.option(
    "--url", required=True, help="The study's public address, such as https://speech.example.org."
)
@click.option(
    "--from",
    "table",
    metavar="TABLE",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read labels from this table's column named `label`.",
)
@click.option(
    "--again", is_flag=True, help="Give a link for a new visit to those who have used theirs."
)
@click.option(
    "--patients",
    is_flag=True,
    help="Declare these people patients, who never enter the norms or the quotas.",
)
@own_device_option
@click.option(
    "-o",
    "--output",
    "out",
    metavar="CSV",
    type=click.Path(path_type=Path),
    help="Write the links to this file instead of printing them.",
)
def command(
    folder: Path,
    labels: tuple[str, ...],
    url: str,
    table: Path | None,
    again: bool,
    patients: bool,
    own_device: bool,
    out: Path | None,
) -> None:
    """Make personal links.

    DIR is the study's folder. LABELS are your own codes for people, or the pseudonyms of earlier
    speakers. Labels never enter the corpus. Keep the list private, because it ties each label to a
    pseudonym.
    """
    from speechnorms.analysis.progress import working

    with working("Making links"):
        from speechnorms.analysis import tables
        from speechnorms.analysis.tables.outputs import check_table_destination
        from speechnorms.collector.visiting.invitations import COLUMNS, invite

        wanted = list(labels)
        if table:
            people = tables.read_table(table, header_has=["label"])
            wanted += people[tables.require_column(people, "label")].tolist()
        if not any(map(str.strip, wanted)):
            raise click.UsageError("Name at least one person, or give --from TABLE.")
        if out:
            check_table_destination(out, what="links", columns=COLUMNS)
        links = invite(folder, url, wanted, again=again, patients=patients, own_device=own_device)
    if out:
        tables.write_table(links, out)
        click.echo(f"Wrote {len(links)} links to {out}.")
    else:
        for row in links.itertuples(index=False):
            click.echo("  ".join(row))
