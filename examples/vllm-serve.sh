#!/usr/bin/env bash
# A server, and the benchmark that loads it.
MODEL=meta-llama/Llama-3.1-70B-Instruct
vllm serve $MODEL --tensor-parallel-size 4 --quantization fp8 --max-model-len 8192 &
vllm bench serve --model $MODEL --random-input-len 1000 --random-output-len 200 \
    --max-concurrency 16 --num-prompts 64
