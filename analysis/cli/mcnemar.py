"""`speechnorms mcnemar`"""

from pathlib import Path

import click

_RUN = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("mcnemar")
@click.argument("first", type=_RUN)
@click.argument("second", type=_RUN)
def command(first: Path, second: Path) -> None:
    """Test whether two runs of classify differ in accuracy.

    FIRST and SECOND are folders that `classify` wrote. They are compared by McNemar's exact test,
    on the speakers that both tested.
    """
    from speechnorms.analysis.detection import mcnemar

    test = mcnemar(first, second)
    if test.simulated:
        click.echo("Simulated data is among the speakers.")
    click.echo(f"Speakers tested in both: {test.n_speakers}. In one only: {test.n_unshared}.")
    click.echo(f"Right only in {first}: {test.only_first_right}.")
    click.echo(f"Right only in {second}: {test.only_second_right}.")
    verdict = "differ" if test.p_value < 0.05 else "are not shown to differ"
    click.echo(f"McNemar's exact p = {test.p_value:.3g}: the runs {verdict} in accuracy.")
