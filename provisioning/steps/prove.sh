#!/usr/bin/env bash
# No run starts until torch, in the container, has computed on the device that is paid for.
# shellcheck source=provisioning/steps/common.sh
source "$(dirname "$0")/common.sh"

device=cpu
if [[ $LONGREIN_GPU == true ]]; then
    device=cuda
    # Device files that the driver makes only on first use must be there to be described.
    nvidia-smi || fail "No NVIDIA driver answers."
    nvidia-modprobe --unified-memory --create-nvidia-device-file=0 || true
    # Docker reads this folder, which each boot clears.
    nvidia-ctk cdi generate --output=/var/run/cdi/nvidia.yaml ||
        fail "The container toolkit could not describe the GPU."
fi
gpu_options
docker run --rm --interactive --network=host "${options[@]}" \
    --entrypoint /opt/trainer/bin/python "longrein:$LONGREIN_BUNDLE" \
    - "$device" "$TORCH_VERSION" <provisioning/steps/prove.py
