#!/bin/bash
# A Megatron-DeepSpeed job that computes its sizes and writes its own DeepSpeed config.
SIZE=${1:-6.7b}
case $SIZE in
    1.3b) LAYERS=24 HIDDEN=2048 ;;
    6.7b) LAYERS=32 HIDDEN=4096 ;;
esac
SEQ=2048
BATCH=$((256 * 1024 / SEQ))

cat >ds_config.json <<EOF
{
  "train_batch_size": $BATCH,
  "train_micro_batch_size_per_gpu": 2,
  "bf16": {"enabled": true},
  "zero_optimization": {"stage": 2, "overlap_comm": true}
}
EOF

OPTIONS="--bf16 --use-flash-attn-v2"
if [ $HIDDEN -ge 4096 ]; then
    OPTIONS+=" --checkpoint-activations"
fi
deepspeed pretrain_gpt.py --num-layers $LAYERS --hidden-size $HIDDEN \
    --num-attention-heads $((HIDDEN / 128)) --seq-length $SEQ --max-position-embeddings $SEQ \
    --micro-batch-size 2 --global-batch-size $BATCH --vocab-size 50257 $OPTIONS \
    --deepspeed --deepspeed_config ds_config.json --no-pipeline-parallel \
    --save "checkpoints/$(date +%F)"
