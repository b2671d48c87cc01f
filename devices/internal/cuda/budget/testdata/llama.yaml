# One block in the manner of Llama: RMS norm, rotary positions, shared keys and SiLU.
extends: gpt.yaml
vars: {vocabulary: 1024}
model:
  layers:
    - embedding: {vocabulary: $vocabulary, size: 512}
    - transformer: {depth: 1, heads: 8, kv_heads: 2, causal: true, rope: 10000, norm: rms, activation: silu, bias: false}
    - dense: {units: $vocabulary, bias: false}
