site_name: wsncosim
site_dir: build/site
strict: true
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [pyalgo]
          options:
            docstring_style: null
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
nav:
  - index.md
  - tutorial.md
  - Running: [scenarios.md, files.md, agents.md, macs.md, motes.md, studies.md]
  - Results: [metrics.md, traces.md, analysis.md]
  - Algorithms:
      - algorithms/pca.md
      - algorithms/sn-train.md
      - algorithms/sparse-kernel.md
      - algorithms/clustering.md
      - methods.md
  - Evidence: [findings.md, verdicts.md, validation.md, fidelity.md, speed.md]
  - architecture.md
  - api.md
