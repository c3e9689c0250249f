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
  - Getting started: [index.md, tutorial.md]
  - Using the environments: [api.md, gpu.md, text.md, ecosystem.md, openspiel.md]
  - Training:
      - training.md
      - custom-networks.md
      - reward-shaping.md
      - populations.md
      - recipes.md
      - networks.md
      - datasets.md
      - scaling.md
  - Evaluating: [benchmark.md, comparing.md, analysis.md]
  - Playing: [browser.md, watching.md, studies.md]
  - The games: [celestial-rainbows.md, bunny-bop.md]
  - Results:
      - champions.md
      - training-results.md
      - performance.md
  - Reference: [reference.md, commands.md, settings.md, events.md, formats.md, examples.md, changelog.md]
  - Contributing: [architecture.md]
validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
theme:
  name: material
  font: false # so that no page calls another host
  features: [content.code.copy, navigation.footer, search.highlight]
extra_css: [reference.css]
markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } } # as GitHub's
plugins:
  - search
