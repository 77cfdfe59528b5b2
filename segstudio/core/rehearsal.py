"""`python -m segstudio.core.rehearsal` compiles the kernels, as an installer may want to."""

from segstudio.core.session.warm_up import compile_all

if __name__ == "__main__":
    compile_all()
