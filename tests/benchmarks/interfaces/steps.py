"""Each command beside its function. They run in this order, in one folder."""

from typing import NamedTuple


class Step(NamedTuple):
    name: str
    command: str
    function: str  # with the names of docs/python.md
    serves: str | None = None  # the study that must be running, at {url}


STEPS = [
    Step("init", "init new", "create_study('new')"),
    Step("serve", "serve study --port 0", "Server('study', port=0)"),
    Step(
        "launch",
        "launch new --on prolific --places 500 --url {url} --yes",
        "launch('new', 'prolific', places=500, url='{url}', yes=True)",
        serves="new",
    ),
    Step(
        "rehearse, one visit",
        "rehearse study --url {url} --fast",
        "rehearse('study', '{url}', speakers=1, fast=True)",
        serves="study",
    ),
    Step("recruit", "recruit study", "steer('study')"),
    Step("review", "review study --yes", "review('study', yes=True)"),
    Step("pay", "pay study --bonus 0.50 --yes", "pay('study', bonus_cents=50, yes=True)"),
    Step(
        "invite",
        "invite study --from people.csv --url https://example.org -o links.csv",
        "invite('study', 'https://example.org', pd.read_csv('people.csv'))",
    ),
    Step("export", "export study -o exported", "export_corpus('study', 'exported')"),
    Step("backup", "backup study -o backup", "back_up('study', 'backup')"),
    Step("verify", "verify study", "verify('study')"),
    Step("restore", "restore backup restored", "restore('backup', 'restored')"),
    Step("rotate-secret", "rotate-secret restored", "rotate_secret('restored')"),
    Step("withdraw", "withdraw study K0000007 --yes", "withdraw('study', 'K0000007', yes=True)"),
    Step(
        "manifest",
        "manifest recordings --speakers speakers.csv --kind ah=vowel --kind read=spontaneous "
        "-o made.csv",
        "make_manifest('recordings', 'speakers.csv', 'made.csv', "
        "kind=dict(ah='vowel', read='spontaneous'))",
    ),
    Step("check", "check corpus.csv -o checked.csv", "check_corpus('corpus.csv', 'checked.csv')"),
    Step(
        "transcribe, a tenth",
        "transcribe untranscribed.csv -o words.csv",
        "transcribe_corpus('untranscribed.csv', 'words.csv')",
    ),
    Step("measure", "measure corpus.csv -o all.csv", "measure_corpus('corpus.csv', 'all.csv')"),
    Step(
        "draw, one take",
        "draw recordings/read/s0.flac --kind reading -o take.png",
        "draw_take('recordings/read/s0.flac', 'take.png', 'reading')",
    ),
    Step("textgrids", "textgrids corpus.csv -o grids", "write_textgrids('corpus.csv', 'grids')"),
    Step(
        "audit",
        "audit corpus.csv --target site -o audit",
        "audit_corpus('corpus.csv', 'audit', target='site')",
    ),
    Step(
        "norms", "norms features.csv -o norms", "write_norms(build_norms('features.csv'), 'norms')"
    ),
    Step(
        "adopt",
        "adopt controls.csv --norms norms -o adopted.csv",
        "check_adoption('controls.csv', 'norms', 'adopted.csv')",
    ),
    Step(
        "score, one speaker",
        "score patient.csv --norms norms -o patient",
        "write_scores(score('patient.csv', 'norms'), 'patient')",
    ),
    Step(
        "score, everyone",
        "score features.csv --norms norms -o scores",
        "write_scores(score('features.csv', 'norms'), 'scores')",
    ),
    Step(
        "classify",
        "classify features.csv --target site --negative north -o run",
        "write_detection(classify('features.csv', 'site', negative='north'), 'run')",
    ),
    Step(
        "predict",
        "predict features.csv --model run -o predicted.csv",
        "predict('features.csv', 'run')",
    ),
    Step("mcnemar", "mcnemar run run", "mcnemar('run', 'run')"),
]


def _network(model, corpus, command="", function=""):
    return Step(
        f"classify, {model}",
        f"classify {corpus} {_SITES} --model {model} --folds 2 --epochs 1 {command} -o {model}",
        f"write_detection(classify('{corpus}', 'site', negative='north', model='{model}', "
        f"folds=2, epochs=1, {function}), '{model}')",
    )


def _score(name, table, norms, command="", function=""):
    return Step(
        f"score, {name}",
        f"score {table} --norms {norms} {command} -o '{name}'",
        f"write_scores(score('{table}', '{norms}', {function}), '{name}')",
    )


_URL, _SITES = "https://example.org", "--target site --negative north"
CLINICAL_STEPS = [
    Step(
        "due", f"due returning --url {_URL} -o due.csv", f"list_follow_ups('returning', '{_URL}')"
    ),
    Step(
        "launch, follow-ups",
        "launch returning --on prolific --follow-ups --url {url} --yes",
        "launch('returning', 'prolific', follow_ups=True, url='{url}', yes=True)",
        serves="returning",
    ),
    Step(
        "invite, again",
        f"invite returning --from people.csv --again --url {_URL} -o links.csv",
        f"invite('returning', '{_URL}', pd.read_csv('people.csv'), again=True)",
    ),
    Step(
        "invite, patients",
        f"invite returning --from patients.csv --patients --own-device --url {_URL} -o own.csv",
        f"invite('returning', '{_URL}', pd.read_csv('patients.csv'), patients=True, "
        "own_device=True)",
    ),
    Step(
        "export, BIDS",
        "export returning --layout bids -o bids",
        "export_corpus('returning', 'bids', layout='bids')",
    ),
    Step(
        "norms, of visits",
        "norms visits.csv --adjust education_years -o adjusted",
        "write_norms(build_norms('visits.csv', adjust='education_years'), 'adjusted')",
    ),
    _score("one change", "returned.csv", "adjusted"),
    _score("all changes", "visits.csv", "adjusted"),
    _score("by group", "groups.csv", "adjusted", "--compare group", "compare='group'"),
    _score("by a paper", "groups.csv", "limits.csv"),
    Step(
        "classify, additive",
        "classify groups.csv --target sex --negative male --model additive --folds 3 -o additive",
        "write_detection(classify('groups.csv', 'sex', negative='male', model='additive', "
        "folds=3), 'additive')",
    ),
    Step(
        "predict, additive",
        "predict groups.csv --model additive -o predicted.csv",
        "predict('groups.csv', 'additive')",
    ),
    Step(
        "measure, scored tasks",
        "measure scored.csv --model tiny -o scored-features.csv",
        "measure_corpus('scored.csv', 'scored-features.csv', model='tiny')",
    ),
    Step(
        "measure, stories",
        "measure stories.csv --groups coreference,word_categories -o story-features.csv",
        "measure_corpus('stories.csv', 'story-features.csv', "
        "groups=['coreference', 'word_categories'])",
    ),
    Step(
        "voices",
        "voices sentences.csv -o voices.csv",
        "compare_voices('sentences.csv', 'voices.csv')",
    ),
    Step(
        "pretrain",
        "pretrain unlabelled.csv --epochs 1 -o units",
        "pretrain_units('unlabelled.csv', 'units', epochs=1)",
    ),
    _network("prompt", "few.csv", "--unit-model units", "unit_model='units'"),
    _network("crnn", "few.csv"),
    _network("lstm", "stories.csv"),
    _network("cnn", "stories.csv"),
    Step(
        "predict, crnn",
        "predict few.csv --model crnn -o heard.csv",
        "predict('few.csv', 'crnn')",
    ),
]
