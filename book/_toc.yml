format: jb-book
root: index
parts:
  - caption: The paper
    chapters:
      - file: notebooks/02_method
      - file: notebooks/01_datasets
      - file: notebooks/03_default_settings
      - file: notebooks/04_advanced_settings
      - file: notebooks/05_unbalanced_sets
      - file: notebooks/06_importance_correlation
      - file: notebooks/07_open_choices
  - caption: Beyond the paper
    chapters:
      - file: notebooks/10_audit
      - file: notebooks/11_response
      - file: notebooks/12_across_cohorts
      - file: notebooks/14_survival
      - file: notebooks/15_gene_panels
      - file: notebooks/20_relapse_baseline
      - file: notebooks/21_relapse_reduction
      - file: notebooks/22_relapse_test
      - file: notebooks/40_benchmark
  - caption: Your own cohort
    chapters:
      - file: manual/tutorial
      - file: notebooks/30_report
      - file: notebooks/31_new_patients
      - file: notebooks/13_false_claims
  - caption: Manual
    chapters:
      - file: manual/running
      - file: manual/inputs
      - file: manual/commands
      - file: manual/models
      - file: manual/export
      - file: manual/cohorts
      - file: manual/clusters
      - file: manual/api
      - file: manual/architecture
  - caption: Reference
    chapters:
      - file: glossary
      - file: cohort_guide
      - file: references
