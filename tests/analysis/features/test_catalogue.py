import subprocess
import sys

from speechnorms.analysis.features.catalogue import CATALOGUE, GROUPS


def test_names_are_unique_and_filed_under_their_group():
    filed = [(feature.name, group) for group in GROUPS for feature in GROUPS[group].features]
    assert filed == [(name, feature.group) for name, feature in CATALOGUE.items()]


def test_the_catalogue_loads_no_heavy_library():
    code = "import sys, speechnorms.analysis.features.catalogue; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    slow = {"scipy.signal", "scipy.fft", "pandas", "parselmouth", "textblob", "onnxruntime"}
    assert not slow & set(loaded)


def test_the_kinds_load_no_numerical_library():
    code = "import sys, speechnorms.analysis.kinds; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
