#!/usr/bin/env bash
# usage: emit_test.sh LAMINA_EMIT [--update]
# Compares the stock layers' source with the snapshots, or with --update rewrites them for review.
# The program staged_source, which prints a layer of several stages, has to lie beside LAMINA_EMIT.
set -euo pipefail

emit=$1
snapshots=$(dirname "${BASH_SOURCE[0]}")/snapshots
status=0

# compare NAME COMMAND...
compare() {
  local file=$snapshots/$1.cl
  if [[ $update ]]; then
    "${@:2}" >"$file"
  elif ! "${@:2}" | diff -u "$file" -; then
    echo "If that change is meant, run: $0 $emit --update"
    status=1
  fi
}

snapshot() { compare "$1.$2" "$emit" "$1" --device "${@:2}"; }

refuses() {
  local message
  if message=$("$emit" "${@:2}" 2>&1) || [[ $message != *"$1"* ]]; then
    echo "lamina-emit ${*:2}: expected a refusal with \"$1\", but got: ${message:0:200}"
    status=1
  fi
}

update=${2:-}
[[ $update == "" || $update == --update ]] || { echo "usage: $0 LAMINA_EMIT [--update]" >&2 && exit 2; }
layers=$("$emit" --list | cut -d' ' -f1)
[[ $layers == *softmax* ]]
for layer in $layers; do snapshot "$layer" portable; done
snapshot softmax h100
snapshot softmax intel --shape 4x1000000
snapshot imad_dense h100
snapshot imad_dense mali --shape 1x4096x4096
# These two take mma.sync: the first for its zero points, and the second for its size.
snapshot quantized_dense h100
snapshot dense h100 --type half --shape 256x1024x256
compare wide_attention.portable "$(dirname "$emit")/staged_source"

for rounding in once twice; do
  [[ $("$emit" quantized_conv2d --requantize $rounding) == *multiplier* ]]
done
[[ $("$emit" quantized_dense --requantize once) != "$("$emit" quantized_dense --requantize twice)" ]]

refuses 'is for quantized_dense' dense --requantize once
refuses 'thrice not in' quantized_dense --requantize thrice
refuses 'no layer "softmin"' softmin
refuses 'no type "int8"; it has float' softmax --type int8
refuses 'no device "99"' softmax --device 99
refuses 'b x i x o' dense --shape 4x4
refuses 'at least 1' dense --shape 4x-4x4
refuses 'too large' dense --shape 4000000000x4000000000x4000000000
refuses 'computes in double' softmax --type double --device mali
refuses 'cannot write' softmax --export "$snapshots/no/such/folder"
exit $status
