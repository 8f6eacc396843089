/* A format of measurements is a file of this folder, and a row of `formats` in formats.c. */
#pragma once

#include "analysis/measurements/measurements.h"

/* Tells the file's format, and fills in the rest of *file. It may hold no measurement. */
bool measurements_read(Measurements *file, Error *err);

/* Whether the text is the output of a job or of a benchmark of serving. */
bool measurements_are_of_workload(const Measurements *file, const char *text);

/* `text` is the whole file's, and the reader's to cut up. */
bool megatron_log_recognise(const Measurements *file, const char *text);
bool megatron_log_read(Measurements *file, char *text, Error *err);

bool torchtitan_log_recognise(const Measurements *file, const char *text);
bool torchtitan_log_read(Measurements *file, char *text, Error *err);

bool printed_benchmark_recognise(const Measurements *file, const char *text);
bool printed_benchmark_read(Measurements *file, char *text, Error *err);

bool saved_benchmark_recognise(const Measurements *file, const char *text);
bool saved_benchmark_read(Measurements *file, char *text, Error *err);

bool aiperf_json_recognise(const Measurements *file, const char *text);
bool aiperf_json_read(Measurements *file, char *text, Error *err);

bool aiperf_csv_recognise(const Measurements *file, const char *text);
bool aiperf_csv_read(Measurements *file, char *text, Error *err);

bool probe_log_recognise(const Measurements *file, const char *text);
bool probe_log_read(Measurements *file, char *text, Error *err);

bool json_table_recognise(const Measurements *file, const char *text);
bool json_table_read(Measurements *file, char *text, Error *err);

bool csv_table_read(Measurements *file, Error *err);
