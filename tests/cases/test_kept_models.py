from pathlib import Path

from lobule.cases.store.models import DiagnosedFolder, KeptModels


def test_stored_records_of_learning_open_whole():
    models = KeptModels(Path(__file__).parents[1] / "stored/kept-models-1")
    (kept,) = models.list()
    assert models.chosen() == kept.name == "learned-2027-01-05-7Y1H3"
    assert (kept.classes, kept.objection) == (("benign", "malignant"), "it showed no gain")
    assert kept.scores[0].rows == [["learned", "0.8"]]
    asked = DiagnosedFolder(path="diagnoses.csv", label="Verdict", tumour=("invasive",), mpp=2)
    assert models.job().diagnosed == asked
