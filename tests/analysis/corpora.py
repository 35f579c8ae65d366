"""A small corpus with the usual faults, on a disk or in S3."""

from speechnorms.analysis.files import s3
from tests.signals import phrases, vowel, write_audio


def write_corpus(folder):
    (folder / "audio").mkdir(parents=True)
    write_audio(folder / "audio/a.m4a", vowel(1.5, f0_hz=210, rate_hz=44_100), 44_100)
    write_audio(folder / "audio/é +%20#.wav", vowel(1.5, f0_hz=120))
    write_audio(folder / "b.flac", phrases([0.5, 0.8]))
    (folder / "broken.wav").write_text("not audio")
    (folder / "manifest.csv").write_text(
        "path,speaker,task,kind\n"
        "audio/a.m4a,1,ah,vowel\n"
        "audio\\e\u0301 +%20#.wav,2,ah,vowel\n"
        "b.flac,3,talk,ddk\n"
        "broken.wav,4,ah,vowel\n"
        "gone.wav,5,ah,vowel\n",
        encoding="utf-8",
    )
    return folder


def upload(folder, address):
    for file in folder.rglob("*.*"):
        path = s3.S3Path.of(address) / file.relative_to(folder).as_posix()
        s3._client().put_object(Bucket=path.bucket, Key=path.key, Body=file.read_bytes())
    return address
