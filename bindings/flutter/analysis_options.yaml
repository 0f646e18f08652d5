include: ../dart/analysis_options.yaml
