site_name: surrogates
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
nav:
  - A first model: index.md
  - Guide:
      - Which model: choosing.md
      - Inputs and outputs: inputs.md
      - Validation: validation.md
      - Outliers, logarithms and weights: robustness.md
      - Intervals: intervals.md
      - Analyses: analysis.md
      - Plots: plots.md
      - Large data and clusters: large-data.md
      - The command line: command-line.md
      - Reading tables: tables.md
      - Model files: model-files.md
      - Microstructures: microstructure.md
      - From other libraries: other-libraries.md
      - Adding a model or a kernel: extending.md
      - Limits: limits.md
  - Methods:
      - methods/kriging.md
      - methods/pce.md
      - methods/pc-kriging.md
      - methods/lra.md
      - methods/hdmr.md
      - methods/auto.md
      - methods/vecchia.md
      - methods/local-gp.md
      - methods/cluster-kriging.md
      - methods/elastic-net.md
      - methods/loess.md
      - methods/sensitivity.md
      - methods/propagation.md
      - methods/suggest.md
  - Studies:
      - studies/concrete.md
      - studies/composite.md
  - Benchmarks:
      - Overview: benchmarks/index.md
      - Kriging: benchmarks/kriging.md
      - Polynomials: benchmarks/polynomials.md
      - Defaults: benchmarks/defaults.md
      - Intervals: benchmarks/intervals.md
      - benchmarks/outliers.md
      - Large data: benchmarks/large.md
      - Analyses: benchmarks/analysis.md
      - Microstructures: benchmarks/microstructure.md
      - Every interface: benchmarks/interfaces.md
  - API reference: reference.md
validation:
  anchors: warn
exclude_docs: "*.inc"
markdown_extensions:
  - pymdownx.arithmatex: { generic: false }
  - pymdownx.highlight
  - pymdownx.snippets: { check_paths: true }
  - pymdownx.superfences
extra_javascript:
  - https://cdnjs.cloudflare.com/ajax/libs/mathjax/2.7.9/MathJax.js?config=TeX-MML-AM_CHTML
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            filters: ["!^_"]
            heading_level: 3
            inherited_members: [length_scales_, noise_variance_, coef_, multi_indices_, formula]
            merge_init_into_class: true
            show_root_heading: true
            show_source: false
            unwrap_annotated: true
