"""Both papers' experiments in one run."""

from benchmarks import adaptive_study, correlation_study

if __name__ == "__main__":
    correlation_study.main()
    adaptive_study.main()
