/* Megatron-LM's arguments and DeepSpeed's configs. The expected values are their sources' rules. */
#include <string.h>

#include "tests/support/check.h"
#include "tests/support/program.h"
#include "workloads/import/import.h"

#define MODEL                                                                                      \
    "--num-layers 8 --hidden-size 64 --num-attention-heads 4 --vocab-size 512 --seq-length 128 "   \
    "--cross-entropy-loss-fusion "
#define LAUNCH "torchrun --nproc_per_node 8 pretrain_gpt.py " MODEL

/* `expected` holds KEY=VALUE between semicolons, as JSON without quotes; ~ stands for "contains",
 * and an empty value for a key that is absent. "error" is the message of a refusal. */
typedef struct {
    const char *text, *expected;
} Row;

static char *without_quotes(Arena *arena, const char *text) {
    char *bare = arena_printf(arena, "%s", text), *kept = bare;
    for (; *text; text++)
        if (*text != '"')
            *kept++ = *text;
    *kept = '\0';
    return bare;
}

static void check_row(Arena *arena, const char *text, const char *expected) {
    Source workload;
    Error err;
    bool is_read = import_recognise(arena, scratch_file(arena, "job.sh", text), &workload, &err);
    char *rest = arena_printf(arena, "%s", expected);
    for (char *key; (key = strsep(&rest, ";"));) {
        char *sign = strpbrk(key, "=~"), kind = *sign;
        *sign = '\0';
        const cJSON *value = is_read ? json_at(workload.json, key) : NULL;
        const char *got = !is_read ? err.message
                          : value  ? without_quotes(arena, json_print(arena, value, false))
                                   : "";
        if (is_read == (strcmp(key, "error") == 0) ||
            (kind == '=' ? strcmp(got, sign + 1) != 0 : !strstr(got, sign + 1)))
            fail_at(__FILE__, __LINE__, "%s\n%s is \"%s\", not \"%s\"", text, key, got, sign + 1);
    }
}

static void check_rows(Arena *arena, const char *start, const Row *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        check_row(arena, arena_printf(arena, "%s%s", start, rows[i].text), rows[i].expected);
}

static void a_script_is_followed_to_its_launch(void **state) {
    scratch_file(*state, "shared.inc", "SHARED='--bf16 --tensor-model-parallel-size 2'");
    scratch_file(*state, "train.sh", LAUNCH "--tensor-model-parallel-size ${TP:-1} \"$@\"");
    static const Row rows[] = {
        {"T=1024000\n" LAUNCH "--train-samples $((T / 128))", "train_tokens=1024000"},
        {". ./shared.inc\n" LAUNCH "$SHARED", "precision=bf16;parallel.tp=2"},
        {"R=no\nif [ $R = yes ]; then M='--recompute-granularity full'; fi\n" LAUNCH "$M",
         "recompute=none"},
        {"TP=4 bash train.sh --fp16", "parallel.tp=4;precision=fp16"},
        {"for b in 8 16; do " LAUNCH "--global-batch-size $b; done",
         "global_batch=8;imported.assumed~1 more job"},
        {"A=1\npython convert.py " MODEL "\n" LAUNCH "--bf16", "precision=bf16"},
        {"A=1\npython pretrain_gpt.py --fp16 --hook a.py " MODEL "--plugin b.py",
         "precision=fp16;model.layers=8"},
        {"A='--swiglu --bf16'\n" LAUNCH "\"$A\"", "precision=bf16;imported.gpus=8"},
        {"A=4\ntorchrun --nnodes=$A --nproc-per-node 8 train_gpt5b.py " MODEL, "imported.gpus=32"},
        {"A=4\ntorchrun --nnodes $N --nproc-per-node 8 a.py " MODEL, "imported.gpus="},
        {"#SBATCH -N 8\nsrun -N 2 --ntasks-per-node=8 python a.py " MODEL, "imported.gpus=16"},
        {"#SBATCH -N 2\nA=1\nsrun torchrun --nproc-per-node gpu a.py " MODEL, "imported.gpus="},
        {"A=24\nmpirun -np $A python a.py " MODEL, "imported.gpus=24"},
        {"export NCCL_IB_DISABLE=1\n" LAUNCH, "imported.assumed~NCCL_IB_DISABLE=1 is not"},
        {"export NCCL_IB_DISABLE=0\n" LAUNCH, "imported.assumed=[]"},
        {"A=1\nmegatron sft --tensor_model_parallel_size 2 --lora_rank 8 --fp16 true",
         "precision=fp16;lora.rank=8;imported.needs=[model,seq_len,parallel.zero,recompute]"},
        {"A=1\n--num-layers 8 --hidden-size 64", "precision=fp32"},
        {"export NCCL_ALGO=Ring\nARGS=(" MODEL ")", "imported.assumed~NCCL_ALGO=Ring"},
        {"A=1\ntorchrun train.py --num_layers=32 --hidden_width=4096",
         "error~few of Megatron-LM's"},
        {"ARGS=(" MODEL "--bf16)", "precision=bf16"},
        {"A=1\n" LAUNCH "\\\n# --fp16 \\\n --bf16",
         "precision=bf16;imported.assumed~cuts it short"},
        {"D=''\nwhile [ $# -gt 0 ]; do D=$1; shift; done\n[ -z \"$D\" ] && exit 1\n" LAUNCH,
         "model.layers=8"},
        {"args = [\n \"--num-layers\", \"8\",\n \"--bf16\",\n]", "model.layers=8;precision=bf16"},
        {"MODEL_ARGS:\n  --num-layers: 8\n  --bf16: true\n  --save: ${OUT}\nTYPE: x",
         "model.layers=8;precision=bf16"},
        {"A=1\nif [ $A = 2 ]; then " LAUNCH "; fi", "error~launches no job"},
        {"A=1\nif true; then " LAUNCH, "error~fi"},
    };
    check_rows(*state, "", rows, COUNT_OF(rows));
}

static void what_is_open_is_asked_for_only_if_it_bears_on_the_step(void **state) {
    static const Row rows[] = {
        {LAUNCH "--lr $1 --save $(date) --train-iters $N --num-workers $(nproc) --data-path $A $B",
         "imported.needs=[]"},
        {"[ -d c ] && A='--load c --no-load-optim'\n" LAUNCH "$A", "imported.needs=[]"},
        {"[ -d c ] && A='--recompute-granularity full'\n" LAUNCH "$A",
         "imported.needs=[recompute];recompute="},
        {"if probe; then P=--bf16; else P=--fp16; fi\n" LAUNCH "$P",
         "imported.needs~precision;precision="},
        {LAUNCH "--tensor-model-parallel-size $(nproc) --num-experts 8",
         "imported.needs=[parallel.tp,parallel.expert_tp]"},
        {LAUNCH "--micro-batch-size $((64 / GPUS))",
         "imported.needs=[micro_batch];imported.open~$GPUS"},
        {LAUNCH "--bf16 $EXTRA", "imported.needs=[];imported.assumed~$EXTRA"},
        {"source lost.sh\n" LAUNCH "--bf16 $SHARED", "error~lost.sh"},
        {"source lost.sh\n" LAUNCH "--tensor-model-parallel-size ${TP:-1} --lr ${LR:-1}",
         "imported.needs=[parallel.tp];imported.open~$TP may come from lost.sh"},
        {"source lost.sh\n" LAUNCH "--context-parallel-size=${CP:-1}",
         "imported.needs=[parallel.cp]"},
        {"source lost.sh\n[ \"$FP8\" = 1 ] && P='--fp8-format e4m3'\n" LAUNCH "$P",
         "imported.needs=[precision]"},
        {LAUNCH "$(cat flags.txt)", "error~flags.txt"},
        {"[ $2 = bf16 ] && P=--bf16\n" LAUNCH "--micro-batch-size $1 $P",
         "error~needs its arguments"},
        {"source lost.sh\n" LAUNCH "--eod-mask-loss $MORE_ARGS", "error~lost.sh"},
        {LAUNCH "--use-distributed-optimizer --num-distributed-optimizer-instances $N",
         "imported.needs=[parallel.shard_group];imported.shard_groups="},
        {"probe && A=--moe-router-force-load-balancing\n" LAUNCH "--num-experts 4 $A",
         "imported.needs=[expert_imbalance]"},
        {LAUNCH "--num-experts 4 --moe-expert-capacity-factor $F",
         "imported.needs=[expert_imbalance]"},
        {LAUNCH "--te-precision-config-file a.yaml", "imported.assumed~--te-precision-config-file"},
        {LAUNCH "--$DTYPE", "error~$DTYPE"},
        {LAUNCH "--brand-new-trick --lr 1",
         "imported.assumed~--brand-new-trick;imported.ignored=[--lr]"},
    };
    check_rows(*state, "#!/bin/bash\n", rows, COUNT_OF(rows));
}

#define POD(container)                                                                             \
    "{spec: {containers: [{image: vllm/vllm-openai, resources: {limits: {nvidia.com/gpu: "         \
    "8}}, " container "}]}}"
#define TRAINS                                                                                     \
    POD("command: [bash, -c, '" LAUNCH "--context-parallel-size $CP'], env: [{name: CP, value: "   \
        "2}]")

static void a_manifest_is_read_by_its_containers(void **state) {
    static const Row rows[] = {
        {"kind: Service\n---\nkind: Deployment\nspec: {replicas: 3, template: " POD(
             "env: [{name: N, value: '4'}], "
             "args: [--model, Qwen/Qwen3-8B, -tp, $(N), --max-num-seqs, 9]") "}",
         "model=qwen3-8b;parallel.tp=4;max_batch=9;imported.gpus=24"},
        {"kind: PyTorchJob\nspec:\n Master: {template: " TRAINS
         "}\n Worker: {replicas: 3, template: " TRAINS "}",
         "parallel.cp=2;imported.gpus=32;imported.assumed=[]"},
        {"kind: JobSet\njobs: [{replicas: 2, spec: {parallelism: 3, template: " TRAINS "}}]",
         "imported.gpus=48"},
        {"kind: LeaderWorkerSet\nspec: {size: 2, leaderTemplate: " POD(
             "command: [vllm, serve, Qwen/Qwen3-8B, '-tp=${TP}']") ", "
                                                                   "workerTemplate:"
                                                                   " " POD("comman"
                                                                           "d: "
                                                                           "[ray, "
                                                                           "start"
                                                                           "]") "}",
         "imported.needs~parallel.tp;imported.gpus=16"},
        {"kind: Pod\nt: " POD("envFrom: [{configMapRef: {name: m}}], "
                              "command: [sh, -c, 'vllm serve Qwen/Qwen3-8B -tp ${TP:-1}']"),
         "imported.needs~parallel.tp"},
        {"kind: Job\nt: " POD("command: [bash, /app/lost.sh]"), "error~Kubernetes manifest"},
        {"kind: Job\n{{- if .Values.a }}\nb: 1", "error~helm template"},
    };
    check_rows(*state, "apiVersion: v1\n", rows, COUNT_OF(rows));
    check_row(*state, "{\n# a note\n\"pipe_parallel_size\": 2, \"zero_optimization\": {}}",
              "error~GPT-NeoX");
}

static void flags_mean_what_megatron_makes_of_them(void **state) {
    static const Row rows[] = {
        {"--use-megatron-fsdp",
         "software.overlap_grad_reduce=true;software.overlap_param_gather=true"},
        {"--use-megatron-fsdp --data-parallel-sharding-strategy optim_grads",
         "software.overlap_grad_reduce=true;software.overlap_param_gather=false"},
        {"--use-megatron-fsdp --data-parallel-sharding-strategy optim",
         "software.overlap_grad_reduce=false"},
        {"--use-torch-fsdp2", "parallel.zero=3;software.overlap_grad_reduce=true"},
        {"--bf16 --use-megatron-fsdp --megatron-fsdp-grad-comm-dtype bf16",
         "software.grad_precision=fp32;software.reduce_precision=bf16"},
        {"--bf16 --use-precision-aware-optimizer --main-grads-dtype bf16",
         "software.grad_precision=bf16"},
        {"--bf16 --ddp-bucket-size 1000000",
         "software.bucket_size=4MB;software.bucket_size_per_rank=0"},
        {"--use-distributed-optimizer --num-distributed-optimizer-instances 2",
         "imported.shard_groups=2"},
        {"--step-batch-size-schedule '0:768 250B:1536 500B:3072'", "global_batch=3072"},
        {"--global-batch-size 64 --rampup-batch-size 8 8 1000",
         "global_batch=64;imported.assumed~rampup"},
        {"--num-layers 30 --pipeline-model-parallel-size 4 --num-layers-per-virtual-pipeline-stage "
         "2 "
         "--account-for-embedding-in-pipeline-split --account-for-loss-in-pipeline-split",
         "parallel.vpp=4"},
        {"--pipeline-model-parallel-size 4 --pipeline-model-parallel-layout Et|(ttt|)*2,tL",
         "parallel.first_stage_layers=1;parallel.last_stage_layers=1;imported.assumed=[]"},
        {"--num-experts 4 --moe-layer-freq ([0,1]*4)", "model.ffn_pattern=DEDEDEDE"},
        {"--window-size 16,0 --window-attn-skip-freq [1,0]*4", "model.mixer_pattern=WAWAWAWA"},
        {"--train-samples 2_000 --num-workers many", "train_tokens=256000"},
        {"--vocab-extra-ids 1", "model.vocab=640"},
        {"--attention-backend local", "attention=eager"},
        {"--num-experts 4 --moe-router-fusion", "imported.assumed~were on: --moe-permute-fusion."},
        {"--num-experts 4 --moe-router-fusion --moe-permute-fusion", "imported.assumed=[]"},
        {"--cross-entropy-loss-fusion False", "imported.assumed~on: --cross-entropy-loss-fusion."},
        {"--vocab-size 0 --tokenizer-type Llama2Tokenizer --tokenizer-model a/tokenizer.model",
         "model.vocab=32000"},
        {"--vocab-size 0 --tokenizer-type Llama2Tokenizer --tokenizer-model llama/own-100k.model",
         "imported.needs=[model.vocab]"},
        {"--cp-comm-type a2a", "imported.assumed~ring"},
        {"--cp-comm-type p2p", "imported.assumed=[]"},
    };
    check_rows(*state, MODEL, rows, COUNT_OF(rows));
}

static void megatron_deepspeed_reads_the_config_that_the_script_writes(void **state) {
    scratch_file(*state, "template.json",
                 "{\"train_batch_size\": BATCH, \"fp16\": {\"enabled\": true},\n"
                 "\"zero_optimization\": {\"stage\": STAGE, \"offload_optimizer\": {\"device\": "
                 "\"cpu\"}},}");
#define FORK "deepspeed pretrain_gpt.py " MODEL "--fp16 --deepspeed --no-pipeline-parallel "
    static const Row rows[] = {
        {"sed s/STAGE/2/ template.json | sed \"s/BATCH/$(nproc)/\" >c.json\n" FORK
         "--deepspeed_config c.json",
         "parallel.zero=2;offload=optimizer;software.all_reduce_buckets=true;attention=eager;"
         "imported.needs=[]"},
        {"cat >c.json <<EOF\n{\"zero_optimization\": {\"stage\": $1}}\nEOF\n" FORK
         "--deepspeed_config=c.json",
         "imported.needs=[parallel.zero]"},
        {FORK "--deepspeed_config lost.json --zero-stage 1",
         "parallel.zero=1;imported.assumed~lost.json"},
        {FORK "--deepspeed_config lost.json", "imported.needs=[parallel.zero]"},
        {FORK "--num-experts 16 --moe-expert-parallel-size 8 --use-flash-attn-v2",
         "model.experts_per_token=1;model.dense_layers=1;model.expert_period=2;parallel.ep=8;"
         "software.dispatch_by_gather=false;expert_imbalance=1;attention=flash"},
        {FORK "--num-experts 16 16 32 32", "error~different numbers of experts"},
        {FORK "--ds-sequence-parallel-size 4 --train-samples 1000 --train-tokens 5000",
         "parallel.cp=4;train_tokens=5000"},
        {"sed 's/STAGE/3/; s/BATCH/\"auto\"/' template.json >c.json\ndeepspeed sft.py --deepspeed "
         "c.json "
         "--model_name_or_path meta-llama/Llama-3.1-8B --per_device_train_batch_size 4 "
         "--gradient_accumulation_steps 2 --gradient_checkpointing True --model_max_length 512",
         "model=llama3-8b;seq_len=512;micro_batch=4;imported.accumulation_steps=2;recompute=full;"
         "parallel.zero=3"},
    };
    check_rows(*state, "#!/bin/bash\n", rows, COUNT_OF(rows));
}

static void the_trainer_fills_in_what_is_auto(void **state) {
    scratch_file(
        *state, "auto.json",
        "{\"bf16\": {\"enabled\": \"auto\"}, \"train_batch_size\": \"auto\", "
        "\"gradient_accumulation_steps\": \"auto\", \"train_micro_batch_size_per_gpu\": \"auto\"}");
    static const Row rows[] = {
        {"--gradient_accumulation_steps $((64 / GPUS))",
         "imported.needs=[global_batch];imported.accumulation_steps="},
        {"--bf16 0 --gradient_checkpointing no", "precision=fp32;recompute="},
        {"--tf32 True", "precision=tf32"},
        {"--tf32 True --bf16", "precision=bf16"},
        {"--lora_rank 8 --finetuning_type $1", "imported.needs~lora"},
    };
    check_rows(*state,
               "#!/bin/bash\ndeepspeed sft.py --deepspeed auto.json --model_name_or_path "
               "meta-llama/Llama-3.1-8B "
               "--block_size 512 --per_device_train_batch_size 4 ",
               rows, COUNT_OF(rows));
}

static void keys_mean_what_deepspeed_makes_of_them(void **state) {
    static const Row rows[] = {
        {"'torch_autocast': {'enabled': true, 'dtype': 'bfloat16'}",
         "precision=bf16;software.autocast=true;software.grad_precision=fp32;software.reduce_"
         "precision=bf16"},
        {"'torch_autocast': {'enabled': false, 'dtype': 'bfloat16'}", "precision=fp32"},
        {"'fp16': {'enabled': true}, 'communication_data_type': 'fp32'",
         "software.grad_precision=;software.reduce_precision=fp32"},
        {"'bf16': {'enabled': true}, 'data_types': {'grad_accum_dtype': 'fp32'}",
         "software.grad_precision=fp32;software.reduce_precision=bf16;software.bucket_size=2GB"},
        {"'bf16': {'enabled': 'true'}, 'train_micro_batch_size_per_gpu': '2', 'zero_optimization': "
         "{'stage': '3', 'reduce_bucket_size': '5e7'}",
         "precision=bf16;micro_batch=2;parallel.zero=3;software.overlap_grad_reduce=true;software."
         "bucket_size=100MB"},
        {"'zero_optimization': {'stage': 0, 'overlap_comm': true}",
         "software.overlap_grad_reduce=false"},
        {"'bf16': {'enabled': true}, 'data_types': {'grad_accum_dtype': 'fp32'}, "
         "'zero_optimization': {'stage': 1, 'overlap_comm': true}",
         "software.overlap_grad_reduce=false"},
        {"'train_micro_batch_size_per_gpu': 'auto', 'gradient_accumulation_steps': 'auto'",
         "imported.assumed~workload.micro_batch"},
        {"// a comment\n'optimizer': {'type': 'Muon', 'params': {'lr': 1,},},", "optimizer=muon"},
        {"'optimizer': {'type': 'OneBitAdam'}", "imported.assumed~fewer bytes"},
        {"'new_trick': {'enabled': true}", "imported.assumed~new_trick.enabled"},
        {"'train_micro_batch_size_per_gpu': 'auto', 'fp16': {'enabled': false}",
         "precision=fp32;imported.assumed~--bf16 or --fp16"},
        {"'train_micro_batch_size_per_gpu': 'auto', 'fp16': {'enabled': false}, 'bf16': "
         "{'enabled': false}",
         "precision=fp32"},
        {"'sequence_parallel_size': 4", "parallel.cp=4"},
        {"'zero_optimization': {'stage': 3, 'stage3_max_live_parameters': 0, "
         "'stage3_prefetch_bucket_size': 'auto'}",
         "software.prefetch=0"},
        {"'bf16': {'enabled': true}, 'zero_optimization': {'stage': 3, "
         "'stage3_max_live_parameters': '1e7'}",
         "software.sharded_bucket_size=20MB"},
        {"'train_micro_batch_size_per_gpu': 'two'", "error~train_micro_batch_size_per_gpu"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        char *config = arena_printf(*state, "{'train_batch_size': 16, %s}", rows[i].text);
        for (char *c = config; (c = strchr(c, '\''));)
            *c = '"';
        check_row(*state, config, rows[i].expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(a_script_is_followed_to_its_launch),
        ARENA_TEST(what_is_open_is_asked_for_only_if_it_bears_on_the_step),
        ARENA_TEST(a_manifest_is_read_by_its_containers),
        ARENA_TEST(flags_mean_what_megatron_makes_of_them),
        ARENA_TEST(megatron_deepspeed_reads_the_config_that_the_script_writes),
        ARENA_TEST(the_trainer_fills_in_what_is_auto),
        ARENA_TEST(keys_mean_what_deepspeed_makes_of_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
