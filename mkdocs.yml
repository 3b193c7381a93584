site_name: ftrl
site_description: Fast, self-tuning, self-explaining online learning
strict: true
use_directory_urls: false  # so that the site also opens from a folder
exclude_docs: "*.py\n__pycache__/"
not_in_nav: /examples/
hooks: [docs/site_hooks.py]
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # nothing is fetched from elsewhere
  features: [content.code.copy, navigation.sections, navigation.footer]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/site_hooks.py]
            docstring_options: {warnings: false}  # a field may go without a comment
            filters: ["!^_"]
            inherited_members: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - tutorial.md
  - Guides:
      - clicks.md
      - tables.md
      - forecasting.md
      - Production: production.md
  - Working with models:
      - training.md
      - columns.md
      - numbers.md
      - interactions.md
      - input.md
      - intervals.md
      - evaluating.md
      - exporting.md
      - explain.md
      - report.md
      - blending.md
      - ridge.md
  - With other tools:
      - coming-from.md
      - scikit-learn-and-river.md
      - pytorch-and-jax.md
      - dask.md
  - Theory:
      - adaptive.md
      - mathematics.md
      - convex-games.md
      - own-parts.md
      - ledger.md
      - quadratic.md
      - tangents.md
  - Reference:
      - Overview: reference.md
      - commands.md
      - Python:
          - python/models.md
          - python/explaining.md
          - python/games.md
          - python/quadratic.md
          - python/adapters.md
      - glossary.md
      - architecture.md
      - CHANGELOG.md
  - Benchmarks:
      - benchmarks/README.md
      - benchmarks/accuracy.md
      - benchmarks/forecasting.md
      - benchmarks/shapes.md
      - benchmarks/explain.md
      - benchmarks/production.md
      - benchmarks/blending.md
      - benchmarks/cluster.md
      - benchmarks/adapters.md
      - benchmarks/layers.md
      - benchmarks/quadratic.md
      - benchmarks/convex.md
