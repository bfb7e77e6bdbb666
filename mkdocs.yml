site_name: Lobule
site_description: An open breast-pathology workbench for a laptop. Research use only.
strict: true
use_directory_urls: false
hooks: [scripts/site_pages.py]

theme:
  name: readthedocs
  highlightjs: false  # it would come from another host
extra_css: [site.css]

markdown_extensions:
  - toc: {permalink: "#"}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: README.md
  - Tutorials:
      - From a slide to a report: tutorial-slides.md
      - From diagnosed slides to a proven model: tutorial-learning.md
      - From nuclei to a model: tutorial-cells.md
      - From a cytology table to figures: tutorial-tables.md
  - Slides:
      - Finding carcinoma: slides.md
      - Nuclei: cells.md
      - Immunostains: ihc.md
      - Many slides: cohorts.md
      - Slide files: slide-files.md
      - Photographs, ink and blur: pictures.md
  - Your own models:
      - Evaluating on your slides: validation.md
      - Learning from your diagnoses: learning.md
      - Training and fine-tuning: training.md
      - Any classes: classes.md
      - Tiles and embeddings: tiles.md
      - Foundation models: encoders.md
      - Your own network: own-models.md
  - Cytology:
      - Tables: tables.md
      - Estimators and clustering: estimators.md
  - Patients:
      - Cases: cases.md
      - Reports: reports.md
      - Calculators: calculators.md
      - The workbench: workbench.md
      - The desktop window: desktop.md
  - Evidence:
      - The carcinoma model: model-card.md
      - The nucleus model: cell-model.md
      - The cytology models: table-models.md
      - Published methods on tables: methods.md
      - Published methods on images: image-methods.md
      - Benchmarks: benchmarks.md
  - Reference:
      - Glossary: glossary.md
      - When Lobule refuses: refusals.md
      - Commands: commands.md
      - Library: library.md
      - Changelog: CHANGELOG.md
  - Developers:
      - Architecture: architecture.md
      - Contributing: CONTRIBUTING.md
