"""Model files from the Hugging Face hub."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import FaceuqError
from .hashing import file_sha256


def cached_file(repository: str, name: str) -> str | None:
    """The path of an earlier download, if there is one. This does not use the network."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(repository, name)
    return found if isinstance(found, str) else None


@dataclass(frozen=True)
class HubFile:
    """One file of a repository on the hub, and the checksum that it must have."""

    repository: str
    name: str
    sha256: str

    def cached(self) -> str | None:
        """The path of an earlier download, if there is one."""
        return cached_file(self.repository, self.name)

    def fetch(self, option: str) -> Path:
        """The checked file, downloaded if need be. `option` tells the user how to give a local copy instead."""
        from huggingface_hub import hf_hub_download

        try:
            path = Path(self.cached() or hf_hub_download(self.repository, self.name))
        except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
            raise FaceuqError(
                f"Could not download {self.name} from huggingface.co/{self.repository} ({type(error).__name__}). "
                f"Fetch the file yourself, and pass {option}."
            ) from error
        if file_sha256(path) != self.sha256:
            raise FaceuqError(f"{path} does not have the expected SHA-256. Delete it and try again, or pass {option}.")
        return path


YUNET = HubFile(
    repository="opencv/face_detection_yunet",
    name="face_detection_yunet_2023mar.onnx",
    sha256="8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
)
SFACE = HubFile(
    repository="opencv/face_recognition_sface",
    name="face_recognition_sface_2021dec.onnx",
    sha256="0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
)
EDIFFIQA = HubFile(
    repository="opencv/face_image_quality_assessment_ediffiqa",
    name="ediffiqa_tiny_jun2024.onnx",
    sha256="9426c899cc0f01665240cb7d9e7f98e18e24e456c178326c771a43da289bfc6a",
)
