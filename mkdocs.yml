# `make docs` builds the site. The hooks add its front page and its reference.
site_name: rainbow-envs
strict: true
use_directory_urls: false
hooks: [docs/make_site.py, docs/make_reference.py]
exclude_docs: |
  /make_*.py
  /reference.toml
  __pycache__/
nav:
  - Getting started:
      - Overview: index.md
      - install.md
      - tutorial.md
      - glossary.md
  - Environments:
      - environments.md
      - action-masks.md
      - observations.md
      - batch.md
      - seeds.md
      - policies.md
      - search.md
      - text.md
      - house-rules.md
  - Training:
      - training.md
      - custom-networks.md
      - reward-shaping.md
      - populations.md
      - recipes.md
      - tuning.md
      - datasets.md
      - gpu.md
      - scaling.md
  - Other libraries:
      - sb3.md
      - networks.md
      - ecosystem.md
      - openspiel.md
  - Evaluating:
      - evaluating.md
      - benchmark.md
      - comparing.md
      - analysis.md
  - Playing:
      - browser.md
      - studies.md
      - watching.md
  - The games:
      - celestial-rainbows.md
      - bunny-bop.md
  - Results:
      - open-problems.md
      - leaderboard.md
      - champions.md
      - ace.md
      - training-results.md
      - performance.md
  - Reference:
      - reference.md
      - commands.md
      - settings.md
      - events.md
      - runs.md
      - pools.md
      - statistics.md
      - formats.md
      - examples.md
      - changelog.md
  - Contributing:
      - architecture.md
      - contributing.md
      - built-in-training.md
validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
theme:
  name: material
  font: false # so that no page calls another host
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
extra_css: [reference.css, site.css]
extra_javascript: [site.js]
markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as GitHub's
plugins:
  - search
