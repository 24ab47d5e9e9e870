"""Maps the top-level folders into one package, and builds the kernels if torch is at hand."""

import contextlib
import importlib.util
import os
import runpy
from typing import Any

from setuptools import find_packages, setup


def ahead_of_time() -> dict[str, Any]:
    """Without torch, as in pip's isolated builds, the kernels are built on first use instead."""
    if importlib.util.find_spec("torch") is None:
        return {}
    from torch.utils import cpp_extension
    from torch.utils.cpp_extension import BuildExtension, CppExtension, CUDAExtension

    recipes = runpy.run_path("tsbias/ops/native/recipe.py")

    def extension(kind: Any, recipe: Any) -> Any:
        return kind(
            f"tsbias.ops.native.{recipe.name}",
            [os.path.relpath(source) for source in recipe.sources],
            include_dirs=recipes["include_dirs"](),
            extra_compile_args={"cxx": list(recipe.cflags), "nvcc": list(recipe.nvcc_flags)},
        )

    extensions = [extension(CppExtension, recipes["cpu_recipe"]())]
    # With no GPU to build for, or no nvcc, the CUDA kernels wait for their first use.
    with contextlib.suppress(LookupError, RuntimeError):
        cuda = recipes["cuda_recipe"]()
        cpp_extension.CUDA_HOME = str(runpy.run_path("tsbias/ops/native/toolkit.py")["cuda_home"]())
        os.environ["TORCH_CUDA_ARCH_LIST"] = ";".join(cuda.architectures)
        extensions.append(extension(CUDAExtension, cuda))

    class BuildIfPossible(BuildExtension):
        """With no working compiler the package still installs; first use then says what to mend."""

        def run(self) -> None:
            try:
                super().run()
            except Exception as error:
                self.warn(f"the kernels were not built: {error}")
                self.extensions: list[Any] = []

    return {"ext_modules": extensions, "cmdclass": {"build_ext": BuildIfPossible}}


setup(
    packages=[
        *find_packages(include=["tsbias", "tsbias.*"]),
        "tsbias.csrc",
        "tsbias.tui",
        *(f"tsbias.tui.{name}" for name in find_packages("tui")),
    ],
    package_dir={"tsbias": "tsbias", "tsbias.tui": "tui", "tsbias.csrc": "csrc"},
    package_data={
        "": ["py.typed", "*.tcss", "*.css", "*.html", "builtin/*.toml"],
        "tsbias.csrc": ["**/*"],
    },
    include_package_data=False,
    **ahead_of_time(),
)
