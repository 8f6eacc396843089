/* The table of known.h. A format with several signs has several rows. */
#include "base/files/known.h"

#include "base/files/signs.h"

#define MAGIC_AT(offset, bytes) .magic = {bytes, sizeof(bytes) - 1, offset}
#define MAGIC(bytes) MAGIC_AT(0, bytes)
#define ZIP MAGIC("PK\3\4")

enum {
    AS_TRACE = FOR_TRACE | FOR_WORKLOAD | FOR_MEASUREMENTS,
    AS_TABLE = FOR_MEASUREMENTS | FOR_REQUESTS,
};

static const char record_again[] =
    "record with Nsight Systems and export to SQLite, or with torch.profiler.profile";
static const char use_kineto[] = "record with torch.profiler.profile";
static const char unpack[] = "unpack it, and give what it holds";
static const char use_config[] = "give the model's config.json as workload.model";
static const char save_sheet[] = "save the sheet as CSV";
static const char save_table[] = "save a table as CSV, or from Nsight Systems export with `nsys "
                                 "export --type sqlite`";
static const char use_smi[] = "give the node as `nvidia-smi topo -m` prints it";
static const char use_mesh[] =
    "give a preset such as mi300x, or a JSON platform with \"scale_up\": \"mesh\"";
static const char use_discover[] = "give the output of ibnetdiscover or iblinkinfo";
static const char use_serve[] = "give the result of `vllm bench serve`";
static const char write_job[] =
    "give the DeepSpeed or Accelerate config that it runs with, or write the job as a workload";
static const char write_workload[] = "write the job as a workload (docs/training.md)";

static const char as_workload[] = "give it as the workload, or to `prerun import`";
static const char as_model[] = "give it with --set workload.model=FILE";
static const char as_platform[] = "give it as --platform, or under a platform's \"import\"";
static const char as_measured[] = "give it to `prerun calibrate`, or to `prerun scale --measured`";
static const char as_nccl_log[] =
    "give it to `prerun calibrate`, or to `prerun collective --measured`";
static const char as_trace[] = "give it to `prerun replay`";
static const char as_requests[] =
    "give a serving workload --set workload.requests.trace=FILE to run it";

const KnownFormat known_formats[] = {
    /* Profilers */
    {"an Nsight Systems report", 0,
     "export it with `nsys export --type sqlite --include-blobs=true FILE`, and give prerun the "
     ".sqlite file",
     ".nsys-rep .qdrep", MAGIC("NVIDIA Tegra Profiler Report")},
    {"an unfinished Nsight Systems capture", 0,
     "make a report of it with `nsys import`, and export that with `nsys export --type sqlite`",
     .suffixes = ".qdstrm"},
    {"an XPlane profile of JAX or TensorFlow", 0, record_again, .suffixes = ".xplane.pb"},
    {"an Nsight Compute report", 0, record_again, .suffixes = ".ncu-rep"},
    {"a profile of nvprof", 0, record_again, .suffixes = ".nvvp .nvprof"},
    {"a Perfetto trace", 0, record_again, .suffixes = ".pftrace .perfetto-trace"},
    {"a profile of ROCm's own profilers", 0, use_kineto, .suffixes = ".rpd"},
    {"an OTF2 trace", 0, record_again, .suffixes = ".otf2"},
    {"a PyTorch execution trace, with no times", 0,
     "give the profiler's own trace, or link and convert the two with Chakra's tools",
     .keys = "schema", .marks = {"\"nodes\""}, .unless = "\"schemaVersion\""},
    {"a trace of JAX or TensorFlow", 0, record_again, .keys = "traceEvents ph",
     .marks = {"\"/device:GPU:"}, .unless = "\"schemaVersion\""},
    {"a trace of JAX or TensorFlow", 0, record_again, .keys = "traceEvents ph",
     .marks = {"\"/device:TPU:"}, .unless = "\"schemaVersion\""},
    {"a trace of JAX or TensorFlow", 0, record_again, .keys = "traceEvents ph",
     .marks = {"\"/host:CPU\""}, .unless = "\"schemaVersion\""},
    {"a profile of rocprofv3", 0, use_kineto, .keys = "rocprofiler-sdk-tool"},
    {"a PyTorch profiler trace", AS_TRACE, as_trace, .keys = "traceEvents deviceProperties ph"},
    {"a Chakra trace", AS_TRACE, as_trace, .suffixes = ".et"},
    {"an SQLite database, such as an Nsight Systems export", AS_TRACE, as_trace,
     MAGIC("SQLite format 3")},

    /* Weights, tables, documents and archives */
    {"a model's weights in safetensors", 0, use_config, ".safetensors", MAGIC_AT(4, "\0\0\0\0{\"")},
    {"a model's weights in GGUF", 0, use_config, ".gguf", MAGIC("GGUF")},
    {"a PyTorch checkpoint", 0, use_config, ".pt .pth .ckpt .distcp", ZIP, .marks = {"data.pkl"}},
    {"an ONNX model", 0, use_config, .suffixes = ".onnx"},
    {"a NeMo checkpoint", 0, use_config, .suffixes = ".nemo"},
    {"a Python pickle", 0, NULL, ".pickle .pkl", MAGIC("\x80\2")},
    {"a Python pickle", 0, NULL, MAGIC("\x80\3")},
    {"a Python pickle", 0, NULL, MAGIC("\x80\4")},
    {"a Python pickle", 0, NULL, MAGIC("\x80\5")},
    {"a NumPy array", 0, "save it as CSV", ".npy .npz", MAGIC("\x93NUMPY")},
    {"a TensorBoard event file", 0, "download the scalars as CSV", MAGIC_AT(1, "\0\0\0\0\0\0\0"),
     .marks = {"brain.Event:"}},
    {"a run of Weights & Biases", 0, "export its table as CSV", ".wandb", MAGIC(":W&B")},
    {"a Parquet table", 0, save_table, ".parquet", MAGIC("PAR1")},
    {"an Arrow table", 0, save_table, ".arrow .arrows .feather", MAGIC("ARROW1")},
    {"an HDF5 file", 0, save_table, ".h5 .hdf5", MAGIC("\x89HDF")},
    {"an Excel workbook (xlsx)", 0, save_sheet, ".xlsx .xlsm", ZIP, .marks = {"xl/"}},
    {"an OpenDocument spreadsheet", 0, save_sheet, ".ods", ZIP, .marks = {"spreadsheet"}},
    {"a Word document", 0, "save its text alone", ".docx", ZIP, .marks = {"word/"}},
    {"an old Excel workbook or Office document", 0, save_sheet, MAGIC("\xd0\xcf\x11\xe0")},
    {"a PDF document", 0, NULL, ".pdf", MAGIC("%PDF-")},
    {"a document in rich text (RTF)", 0, "save it as plain text", MAGIC("{\\rtf")},
    {"a PNG picture", 0, "give the text that it shows", ".png", MAGIC("\x89PNG")},
    {"a JPEG picture", 0, "give the text that it shows", ".jpg .jpeg", MAGIC("\xff\xd8\xff")},
    {"a program (ELF)", 0, NULL, MAGIC("\177ELF")},
    {"a zip archive", 0, unpack, ".zip", ZIP},
    {"a tar archive", 0, unpack, ".tar .tgz", MAGIC_AT(257, "ustar\0")},
    {"a tar archive", 0, unpack, MAGIC_AT(257, "ustar  \0")},
    {"a 7-Zip archive", 0, unpack, ".7z", MAGIC("7z\xbc\xaf\x27\x1c")},
    {"a file compressed with Zstandard", 0, unpack, ".zst", MAGIC("\x28\xb5\x2f\xfd")},
    {"a file compressed with xz", 0, unpack, ".xz", MAGIC("\xfd\x37zXZ")},
    {"a file compressed with bzip2", 0, unpack, ".bz2", MAGIC("BZh")},
    {"a pointer of Git LFS", 0, "fetch the file itself with `git lfs pull`",
     MAGIC("version https://git-lfs")},

    /* Other tools' JSON */
    {"a Jupyter notebook", 0, NULL, .keys = "cells nbformat"},
    {"an index of a model's weights", 0, use_config, .keys = "weight_map"},
    {"a config of PEFT's adapters", 0,
     "give the base model's config.json as workload.model, and its r as workload.lora.rank",
     .keys = "peft_type"},
    {"the JSON output of nccl-tests", FOR_MEASUREMENTS | FOR_NCCL_LOG, as_nccl_log,
     .keys = "nccl_version"},
    {"the JSON result of `vllm bench throughput`", 0,
     "give what it prints, which tells the prompts' tokens from the answers'",
     .keys = "total_num_tokens"},
    {"a result of `vllm bench latency`", 0, use_serve, .keys = "avg_latency"},
    {"vLLM's copy of a result for PyTorch's dashboard", 0,
     "give the file without .pytorch in its name", .keys = "benchmark",
     .marks = {"\"benchmark_values\""}},
    {"AIPerf's record of each request", 0, "give profile_export_aiperf.json", .keys = "metadata",
     .marks = {"\"request_start_ns\""}},
    {"a result of vLLM's or SGLang's benchmark", FOR_MEASUREMENTS, as_measured,
     .keys = "mean_ttft_ms output_throughput"},
    {"an export of AIPerf", FOR_MEASUREMENTS, as_measured,
     .keys = "request_throughput request_latency"},
    {"a DeepSpeed config", FOR_WORKLOAD, as_workload,
     .keys = "zero_optimization train_batch_size train_micro_batch_size_per_gpu"},
    {"a Hugging Face config", FOR_MODEL, as_model,
     .keys = "model_type architectures hidden_size num_hidden_layers n_layer n_layers d_model "
             "text_config"},
    {"a trace of requests", FOR_REQUESTS, as_requests,
     .keys = "input_length hash_ids input_toks arrival_s"},

    /* Our own JSON, by keys that no other kind of it has */
    {"a shard of a sweep", FOR_MERGE, "give it to `prerun merge`", .keys = "shards"},
    {"a result of prerun's", 0, NULL, .keys = "warnings"},
    {"a workload", FOR_WORKLOAD, "give it as the workload",
     .keys = "kind model parallel global_batch micro_batch seq_len requests tasks"},
    {"a calibration", FOR_CALIBRATION, "give it as --calibration",
     .keys = "tuning covariance band job network_gpus workload_error"},
    {"a platform", FOR_PLATFORM, "give it as --platform",
     .keys = "device node_groups topology gpus_per_node nics_per_node nic_bandwidth import "
             "node_import oversubscription transport sites site_bandwidth switch_ports leaf_nodes "
             "pod_nodes hop_delay congestion_control"},
    {"a scenario", FOR_SCENARIO, "give it as --scenario",
     .keys = "stragglers placement congestion neighbours failures jitter speed_spread slow_hosts "
             "dead_switches background_load incast checkpoint_burst gc_pauses power_cap_w"},
    {"a model", FOR_MODEL, as_model, .keys = "layers hidden heads"},
    {"a device", FOR_DEVICE, "give it with --set platform.device=FILE",
     .keys = "memory_bandwidth tflops bf16_tflops fp16_tflops"},
    {"a software profile", FOR_SOFTWARE, "give it with --set workload.software=FILE",
     .keys = "gemm_efficiency launch_time bucket_size iteration_overhead"},
    {"a list of measurements", FOR_MEASUREMENTS, as_measured,
     .keys = "measurements step_time_s step_time_ms tokens_per_s ttft_s itl_s output_tokens_per_s"},

    /* Logs and tables */
    {"an nccl-tests log", FOR_MEASUREMENTS | FOR_NCCL_LOG, as_nccl_log,
     .has_signs = looks_like_nccl_log},
    {"a Megatron-LM log", FOR_MEASUREMENTS, as_measured, .has_signs = looks_like_megatron_log},
    {"a torchtitan log", FOR_MEASUREMENTS, as_measured, .has_signs = looks_like_torchtitan_log},
    {"a result of vLLM's or SGLang's benchmark", FOR_MEASUREMENTS, as_measured,
     .has_signs = looks_like_printed_benchmark},
    {"a result of `vllm bench throughput` with no count of tokens", 0,
     "give all that it prints, or the result of `vllm bench serve`",
     .marks = {"Throughput: ", " requests/s, "}},
    {"an nccl-tests log without its table's header", 0,
     "give the whole output of a test that finished", .marks = {"nThread ", "minBytes "}},
    {"a result of `vllm bench latency`", 0, use_serve, .marks = {"Avg latency:", "percentile"}},
    {"the table that AIPerf prints", 0, "give profile_export_aiperf.json",
     .marks = {"LLM Metrics", "Request Latency"}},
    {"an export of AIPerf", FOR_MEASUREMENTS, as_measured, .marks = {"Metric", "Request Latency"}},
    {"a table of measurements", FOR_MEASUREMENTS, as_measured, .marks = {"gpus", "step_time_"}},
    {"a trace of requests", FOR_REQUESTS, as_requests, .marks = {"ContextTokens"}},
    {"a trace of requests", FOR_REQUESTS, as_requests, .marks = {"Request tokens"}},
    {"a trace of requests", FOR_REQUESTS, as_requests, .marks = {"num_prefill_tokens"}},
    {"a trace of requests", FOR_REQUESTS, as_requests, .marks = {"arrival_", "input_"}},

    /* Topologies */
    {"a SimGrid platform", FOR_PLATFORM, as_platform, .marks = {"<platform"}},
    {"a topology file of NCCL's", 0, use_smi, .marks = {"<system", "<cpu"}},
    {"a topology of hwloc's", 0, use_smi, .marks = {"<topology", "<object"}},
    {"Slurm's topology.conf", FOR_PLATFORM, as_platform, .has_signs = looks_like_slurm_conf},
    {"Slurm's topology.yaml", FOR_PLATFORM, as_platform, .has_signs = looks_like_slurm_yaml},
    {"slurm.conf", 0, "give topology.conf or topology.yaml",
     .marks = {"NodeName=", "PartitionName="}},
    {"the output of ibnetdiscover", FOR_PLATFORM, as_platform,
     .has_signs = looks_like_ibnetdiscover},
    {"the output of iblinkinfo", FOR_PLATFORM, as_platform, .has_signs = looks_like_iblinkinfo},
    {"the output of ibstat", 0, use_discover, .marks = {"CA type:", "Port GUID:"}},
    {"an ASTRA-sim network", FOR_PLATFORM, as_platform, .has_signs = looks_like_astra_network},
    {"the output of `nvidia-smi topo -p2p`", 0, use_smi, .marks = {"GPU0", "Chipset not supported"},
     .unless = "CPU Affinity"},
    {"the topology that rocm-smi prints", 0, use_mesh, .marks = {"between two GPUs", "GPU0"}},
    {"the output of `nvidia-smi topo -m`", FOR_PLATFORM, as_platform,
     .marks = {"GPU0", "CPU Affinity"}},
    {"the status that nvidia-smi prints", 0, use_smi, .marks = {"NVIDIA-SMI", "Driver Version"}},
    {"a SimAI topology", FOR_PLATFORM, as_platform, .marks = {"Gbps ", "s 0"}},

    /* Jobs */
    {"a Kubernetes manifest", FOR_WORKLOAD, as_workload, .marks = {"apiVersion:", "containers:"}},
    {"a Docker Compose file", 0, "give the service's command, in a file of its own",
     .marks = {"services:", "image:"}},
    {"a config of LLaMA-Factory", 0, write_job,
     .marks = {"model_name_or_path:", "finetuning_type:"}},
    {"a config of Axolotl", 0, write_job, .marks = {"base_model:", "sequence_len:"}},
    {"a recipe of NeMo AutoModel", 0, write_workload, .marks = {"_target_: nemo_automodel."}},
    {"a config of NeMo RL", 0, write_workload, .marks = {"policy:", "train_global_batch_size:"}},
    {"a Megatron-LM launch script", FOR_WORKLOAD, as_workload, .marks = {"--num-layers"}},
    {"a list of Megatron-LM's arguments", FOR_WORKLOAD, as_workload, .marks = {"num_layers ..."}},
    {"a torchtitan config", FOR_WORKLOAD, as_workload, .marks = {"[model]", "[training]"}},
    {"a NeMo config", FOR_WORKLOAD, as_workload, .marks = {"tensor_model_parallel_size:"}},
    {"an Accelerate config", FOR_WORKLOAD, as_workload, .marks = {"distributed_type:"}},
    {"a SimAI workload", FOR_WORKLOAD, as_workload, .marks = {"model_parallel_NPU_group"}},

    {"a web page", 0, "save the raw file, not the page that shows it", ".html .htm",
     .marks = {"<html"}, .is_generic = true},
    {"a CSV table", AS_TABLE, NULL, ".csv .tsv", .is_generic = true},
    {"a YAML file", FOR_WORKLOAD | FOR_PLATFORM, NULL, ".yaml .yml", .is_generic = true},
    {"a TOML file", FOR_WORKLOAD, NULL, ".toml", .is_generic = true},
    {"an XML file", FOR_PLATFORM, NULL, ".xml", .marks = {"<?xml"}, .is_generic = true},
    {"a Python program", 0, NULL, ".py", .is_generic = true},
    {"a shell script", FOR_WORKLOAD, NULL, ".sh .sbatch .slurm", .marks = {"#!/"},
     .is_generic = true},
    {0},
};
