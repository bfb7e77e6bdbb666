"""Make the shipped table models: python scripts/make_table_models.py FOLDER

FOLDER holds breast-cancer-wisconsin.data and wdbc.data from the UCI Machine Learning Repository.
"""

import sys
from pathlib import Path

import msgspec

from lobule.core.files import write_whole
from lobule.cytology.columns.recognition import Profile
from lobule.cytology.columns.wisconsin import WBC, WDBC
from lobule.cytology.evaluate import score_rows
from lobule.cytology.fit import fit
from lobule.cytology.reading import read_table

MODELS = Path(__file__).parents[1] / "src" / "lobule" / "models"
FILES = {
    WBC: ("breast-cancer-wisconsin.data", ["id", *WBC.features, "class"]),
    WDBC: ("wdbc.data", ["id", "diagnosis", *WDBC.features]),
}


def main(folder: Path) -> None:
    profiles = {}
    for layout, (file, columns) in FILES.items():
        table = read_table(folder / file, columns=columns)
        profiles[layout.name] = Profile.of(table.values)
        model = fit(table, "default", folds=10, repeats=5, seed=0, name=layout.name)
        (MODELS / f"table-{layout.name}.json").unlink(missing_ok=True)
        model.save(MODELS / f"table-{layout.name}.json", [MODELS])
        print(model.summary, *model.notes, sep="\n")
        print("Answers outside", model.predictor.negative_below, model.predictor.positive_above)
        for row in score_rows([model.scores]):
            print(*row, sep=": ")
    write_whole(MODELS / "table-profiles.json", msgspec.json.encode(profiles) + b"\n", [MODELS])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
