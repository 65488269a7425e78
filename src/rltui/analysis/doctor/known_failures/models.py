"""Failures of tensors, GPUs and distributed training."""

from rltui.analysis.doctor.known_failures.entry import IN_RLLIB, IN_TRIAL, KnownFailure
from rltui.analysis.doctor.ray_versions import ray_version
from rltui.analysis.doctor.resources import requested
from rltui.model import Trial

_NO_GPU = (
    r"No CUDA GPUs are available|no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE|"
    r"deserialize object on a CUDA device but torch\.cuda\.is_available\(\) is False|"
    r"No supported gpu backend|Found 0 GPUs on your machine|is not a valid GPU id|your machine only has: \[\]"
)


def _gpus_are_hidden(trial: Trial) -> bool:
    hides = (ray_version(trial) or ()) < (2, 56)  # Ray stopped hiding them in about this version.
    return hides and bool(trial.resources) and not requested(trial).get("GPU")


MODELS = (
    KnownFailure(
        "weights-only",
        r"Weights only load failed",
        "`torch.load` refused a file that holds more than tensors, as it does by default since PyTorch 2.6.",
        "If you trust the file, pass `weights_only=False`.",
    ),
    KnownFailure(
        "checkpoint-shapes",
        r"(?s)Error\(s\) in loading state_dict.*size mismatch",
        "The checkpoint is of a model with other layer sizes.",
        "Build the model with the config that the checkpoint was trained with. Under PBT, which copies "
        "checkpoints between trials, do not search over the model's shape.",
    ),
    KnownFailure(
        "tensor-shapes",
        r"shapes cannot be multiplied|size mismatch, m1|The size of tensor a \(\d+\) must match|"
        r"is invalid for input of size|Expected input batch_size|expected input\[.*\] to have \d+ channels|"
        r"Dimensions must be equal|Incompatible shapes|is incompatible with (the )?layer|"
        r"Cannot feed value of shape|Expected (output|flattened obs) shape|Sizes of tensors must match",
        "A tensor's shape does not fit a layer or another tensor.",
        "If only some trials fail, look for a size that is fixed in the code and should follow a parameter, "
        "such as the batch size. In RLlib, check that observations have the shape of their space.",
    ),
    KnownFailure(
        "tensor-types",
        r"[Ee]xpected (object of )?scalar type \w+ but (found|got)|must have the same dtype|"
        r"Found dtype \w+ but expected",
        "A tensor has another dtype than the operation needs. NumPy makes float64, and models use float32.",
        "Convert the data, rewards or observations, with `.astype(np.float32)` or `.float()`. Class labels "
        "need `.long()`.",
    ),
    KnownFailure(
        "mixed-devices",
        r"tensors (to|must) be on the same device|can't convert cuda:\d+ device type tensor to numpy|"
        r"Expected object of (device type|backend) \w+ but got|Input type \(.*\) and weight type \(.*cuda",
        "One tensor is on the GPU, where the code needs it on the CPU, or the other way round.",
        "Move it with `.to(device)` or `.cpu()`, and keep a model's layers in `nn.Module` attributes so that "
        "they move with it. If only Ray's own code is involved, try a newer Ray.",
    ),
    KnownFailure(
        "gpu-number",
        r"invalid device ordinal|Invalid device id",
        "The code names a GPU that this process does not have. Ray shows it only its own, numbered from 0.",
        'Use `"cuda"` without a number, and do not set `CUDA_VISIBLE_DEVICES` in the trainable.',
        context=rf"{IN_TRIAL}|{IN_RLLIB}",
    ),
    KnownFailure(
        "cuda-kernel",
        r"device-side assert triggered|an illegal memory access was encountered",
        "A CUDA kernel failed, often on a label or an index that is out of range. CUDA reports that late, so "
        "the place may be wrong.",
        "Run that config on the CPU, or with `CUDA_LAUNCH_BLOCKING=1`, to see the real place.",
    ),
    KnownFailure(
        "workers-apart",
        r"NCCL error|Watchdog caught collective operation timeout|^Dist(Store|Network)Error|"
        r"Timed out initializing process group|gloo[/\\]transport|The client socket has timed out",
        "The training workers could not exchange data. One of them may have failed, or the network did.",
        "Look for an earlier error in $output. `NCCL_DEBUG=INFO` prints more, and `NCCL_SOCKET_IFNAME` or "
        "`GLOO_SOCKET_IFNAME` chooses the network interface.",
    ),
    KnownFailure(
        "uneven-reports",
        r"Some workers returned results while others didn't",
        "Ray Train's workers did not all report the same number of times.",
        "Report from every worker, not only from rank 0.",
    ),
    KnownFailure(
        "no-gpu",
        _NO_GPU,
        "The trial asks for no GPU, so Ray has most likely hidden the GPUs from it.",
        "Ask for one with $ask_for_gpu. A fraction lets trials share a GPU.",
        when=_gpus_are_hidden,
    ),
    KnownFailure(
        "no-gpu",
        _NO_GPU,
        "The process sees no GPU. Either it did not ask Ray for one, or CUDA does not work on its node.",
        "Check that it asks for one, as with $ask_for_gpu, and that `torch.cuda.is_available()` is true on "
        "that node outside Ray.",
        context=rf"{IN_TRIAL}|{IN_RLLIB}",
    ),
    KnownFailure(
        "no-cuda",
        r"Torch not compiled with CUDA enabled|Found no NVIDIA driver|no kernel image is available|"
        r"NVIDIA driver on your system is too old|CUDA driver version is insufficient",
        "The installed PyTorch or TensorFlow cannot use CUDA on this node.",
        "Install a build for its GPU and driver, which `nvidia-smi` shows, or run on the CPU.",
    ),
)
