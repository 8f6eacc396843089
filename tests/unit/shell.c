#include "workloads/import/shell/shell.h"

#include <string.h>

#include "tests/support/check.h"
#include "tests/support/program.h"

static ShellScript read_at(Arena *arena, const char *path, const char *text) {
    ShellScript script;
    Error err;
    assert_ok(shell_read(arena, path, text, &script, &err), &err);
    return script;
}

/* The commands named `show`, a line each. A doubted word has a sign before it. */
static const char *shown(Arena *arena, ShellScript script) {
    static const char *const signs[] = {"", "unset:", "missed:", "perhaps:", "unknown:"};
    Text text = {.arena = arena};
    for (size_t i = 0; i < script.commands.count; i++) {
        ShellWords words = script.commands.items[i].words;
        if (strcmp(words.items[0].text, "show") != 0)
            continue;
        for (size_t j = 1; j < words.count; j++)
            text_printf(&text, "[%s%s]", signs[words.items[j].doubt], words.items[j].text);
        text_add(&text, "\n");
    }
    return text_chars(&text);
}

static void the_words_are_those_that_bash_computes(void **state) {
    const char *text = read_or_fail(*state, "tests/fixtures/scripts/features.sh");
    const char *path = scratch_file(*state, "features.sh", text);
    const char *ours = shown(*state, read_at(*state, path, text));
    scratch_file(*state, "start.sh",
                 "show() { for word; do printf '[%s]' \"$word\"; done; echo; }\n"
                 "bc() { read -r sum; echo $((sum)); }\nexport -f show bc\nbash features.sh\n");
    ProgramRun bash = run_shell(*state, "cd \"$(dirname %s)\" && bash start.sh", path);
    assert_contains(bash.out, "[done]");
    assert_string_equal(ours, bash.out);
}

static void what_only_a_run_can_tell_is_marked(void **state) {
    static const char *const cases[][2] = {
        {"N=$(nvidia-smi -L | wc -l); show $((N * 2)) 4", "[unknown:$(...)][4]\n"},
        {"show $TP /data/$1 \"$@\" ${PP:-2}", "[unset:$TP][unset:/data/$1][2]\n"},
        {"D=<Specify path>/x; show $D", "[unknown:<Specify path>/x]\n"},
        {"A='-x 1'; if [ -d ckpt ]; then A=\"$A --load c\"; fi; show $A",
         "[-x][1][perhaps:--load][perhaps:c]\n"},
        {"A=(-x); grep -q a b && A+=(--y); show \"${A[@]}\" ${#A[@]}",
         "[-x][perhaps:--y][unknown:$(...)]\n"},
        {"if probe; then T=1 P=2; else T=8 P=2; fi; show $T $P", "[unknown:$(...)][2]\n"},
        {"T=1; [ -f data ] || { T=2; exit 1; }; show $T", "[1]\n"},
        {"f() { T=1; probe && return; T=2; }; f; show $T", "[unknown:$(...)]\n"},
        {"n=0; for h in $(hosts); do n=$((n + 1)); done; show $n", "[unknown:$(...)]\n"},
        {"n=0; while read h; do n=$((n + 1)); done <hosts; show $n", "[unknown:$(...)]\n"},
        {"case $(hostname) in a*) T=1;; *) T=2;; esac; show $T", "[unknown:$(...)]\n"},
        {"source lost.sh; show $FLAGS", "[missed:$FLAGS]\n"},
        {"P=2; source lost.sh; : ${N:=8}; show ${TP:-1} ${P:-1} $N ${E:-} ${1:-7b}",
         "[perhaps:1][2][perhaps:8][missed:$E][7b]\n"},
        {"source lost.sh; [ -z \"$TP\" ] && TP=1; show $TP", "[perhaps:1]\n"},
        {"(source lost.sh); source venv/bin/activate; show ${TP:-1}", "[1]\n"},
        {"srun -l -N4 --overlap --ntasks-per-node 8 bash -c 'show $SLURM_NNODES $SLURM_NTASKS'",
         "[4][32]\n"},
        {"#SBATCH -N 8 --ntasks-per-node=2\nsrun --nodes=3 bash -c 'show $SLURM_NNODES "
         "$SLURM_JOB_NUM_NODES $SLURM_NTASKS'; show $SLURM_NNODES",
         "[3][8][6]\n[8]\n"},
        {"salloc -N 2 bash -c 'show $SLURM_JOB_NUM_NODES'", "[2]\n"},
        {"printf '# A=0\\n A=1\\nB=\"2\"\\nC\\nD=4\\n' >e; export C=3 E=5 F=6\n"
         "docker run -e D=7 --env-file e -e F i bash -c 'show $A $B $C $D ${E:-0} $F'",
         "[1][\"2\"][3][7][0][6]\n"},
        {"docker run --env-file=lost i bash -c 'show ${A:-1}'; show ${A:-1}", "[perhaps:1]\n[1]\n"},
        {"echo 'A=\"1\"' >e; export B=2; apptainer exec --env-file e i bash -c 'show $A $B'",
         "[1][2]\n"},
        {"source ~/venv/bin/activate; show $FLAGS", "[unset:$FLAGS]\n"},
        {"if [ $# -lt 1 ]; then echo usage; exit 1; fi; show 1", "[1]\n"},
        {"while true; do show 1; sleep 9; done", "[1]\n"},
        {"#SBATCH --nodes=4\nshow $((SLURM_NNODES * 8))", "[32]\n"},
        {"T=2; srun -l docker run -e P=4 image bash -lc \"cd /w; show $T \\$P\"", "[2][4]\n"},
        {"#SBATCH -N2 --gres=gpu:h100:4\n#SBATCH --ntasks-per-node 4 # each\n#SBATCH --array=3-5\n"
         "[ -n \"$SLURM_JOB_ID\" ] && show $SLURM_NTASKS $SLURM_GPUS_ON_NODE "
         "$SLURM_ARRAY_TASK_ID\n#SBATCH -N 9",
         "[8][4][3]\n"},
        {"printf '#SBATCH -N 1\\nshow $SLURM_NNODES $T $1' >j; sbatch -c 8 -o j -N 4 "
         "--export=ALL,T=2 j x",
         "[4][2][x]\n"},
        {"#SBATCH -N 4\nprintf '#SBATCH -N 1\\nshow $SLURM_NNODES' >j; srun bash j", "[4]\n"},
        {"srun --export A=1,B=2 docker run -e A --env B --env=C=3 image sh -c 'show $A $B $C'",
         "[1][2][3]\n"},
        {"echo 'show 1' | tee a.sh b.py; show t.py --hook a.sh; bash lost.sh b.py",
         "[t.py][--hook][a.sh]\n"},
        {"eval \"$(python settings.py)\"; show $A", "[missed:$A]\n"},
        {"export $(secrets); show $A", "[missed:$A]\n"},
        {"eval \"$(conda shell.bash hook)\"; show $A", "[unset:$A]\n"},
        {". /opt/job/profiles/70b.sh; show $A", "[missed:$A]\n"},
        {"A=007; show ${A##+(0)} $(expr 010 + 1)", "[unknown:$(...)][unknown:$(expr)]\n"},
        {"sbatch --wrap='show 1'", "[1]\n"},
        {"cat <<E >f \n1\nE \nshow \\ \n $(cat f)", "[1]\n"},
        {"sbatch <<EOF\n#SBATCH -N 2\nshow \\$SLURM_NNODES\nEOF", "[2]\n"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(shown(*state, read_at(*state, NULL, cases[i][0])), cases[i][1]);
}

static void a_command_has_its_environment_and_the_files_written_before_it(void **state) {
    ShellScript script =
        read_at(*state, NULL,
                "A=1; export B=2; echo \"{$(date)}\" >$OUT/c.json; C=3 train $OUT/c.json\n"
                "echo later >$OUT/c.json; [ -n \"$DEBUG\" ] && train");
    const ShellCommand *train = &script.commands.items[script.commands.count - 1];
    assert_null(shell_environment(train, "A").text);
    assert_string_equal(shell_environment(train, "B").text, "2");
    assert_string_equal(shell_environment(train, "C").text, "3");
    assert_string_equal(shell_file_text(train, train->words.items[1].text, "0"), "{0}\n");
    assert_contains(script.notes.items[0], "$DEBUG unset");
}

static void other_files_are_read_only_around_a_script_that_is_a_file(void **state) {
    const char *inner = scratch_file(*state, "inner.sh", "show ${TP:-1} $1\nsource $0");
    const char *text = arena_printf(*state, "TP=4 bash %s a", inner);
    assert_string_equal(shown(*state, read_at(*state, scratch_file(*state, "a.sh", text), text)),
                        "[4][a]\n");
    assert_string_equal(shown(*state, read_at(*state, NULL, text)), "");
    scratch_file(*state, "base.inc", "A=1\n");
    const char *more = "echo B=2 >>base.inc; . base.inc; show $A $B $(cat /etc/shells)";
    assert_string_equal(shown(*state, read_at(*state, inner, more)),
                        "[1][2][unknown:$(cat /etc/shells)]\n");
    assert_string_equal(shown(*state, read_at(*state, "/dev/stdin", text)), "");
}

static void faults_and_limits_name_the_line(void **state) {
    static const char *const cases[][2] = {
        {"show 1\nif true; then\nshow 2", "line 3: \"fi\" is missing"},
        {"\nA=\"open\n\n", "line 2: a quotation is never closed"},
        {"done", "\"done\" closes nothing"},
        {"f() { f; }; f", "levels"},
        {"A=A; show $((A))", "levels"},
        {"A=x; while true; do A=$A$A; done", "30 MB"},
        {"for i in {1..999999999}; do :; done", "100,000 commands"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ShellScript script;
        Error err;
        assert_false(shell_read(*state, NULL, cases[i][0], &script, &err));
        assert_int_equal(err.status, STATUS_BAD_INPUT);
        assert_contains(err.message, cases[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ARENA_TEST(the_words_are_those_that_bash_computes),
        ARENA_TEST(what_only_a_run_can_tell_is_marked),
        ARENA_TEST(a_command_has_its_environment_and_the_files_written_before_it),
        ARENA_TEST(other_files_are_read_only_around_a_script_that_is_a_file),
        ARENA_TEST(faults_and_limits_name_the_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
