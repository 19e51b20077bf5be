# Prints an input of the given `shape` with `n` parts. Texts end in a crash, so that each has a verdict.
function repeat(text, count) { while (count-- > 0) printf "%s", text }
# A name with no digit, since lines that differ only in their numbers are folded.
function word(number) { return number ? word(int(number / 20)) substr("ghijklmnopqrstuvwxyz", number % 20 + 1, 1) : "z" }

function backtrace(rank, frames,    tag, frame) {
    tag = sprintf("[node%d:%d] ", rank / 8, 1000 + rank)
    print tag "Signal: Segmentation fault (11)"
    for (frame = 0; frame < frames; frame++) printf "%s[%2d] ./app(%s+0x1f)[0x4011%02x]\n", tag, frame, word(rank + frame), frame
}

function record(rank, ending, more) {
    printf "{\"fabtrace_record\":1,\"process\":{\"job\":\"j\",\"rank\":%d,\"host\":\"%s\",\"pid\":%d},%s", rank, word(int(rank / 4)), rank + 1, ending
    printf ",\"stack\":[{\"module\":\"app\",\"function\":\"%s\"},{\"module\":\"app\",\"function\":\"main\"}]%s", word(rank), more
}

# Two ranks that differ in how they ended, each with a list of `n` items.
function wide(opening, item, closing,    rank, part) {
    for (rank = 0; rank < 2; rank++) {
        record(rank, rank ? STOPPED : CRASHED, opening)
        for (part = 0; part < n; part++) printf (part ? "," : "") item, word(part), word(part + rank * n)
        print closing "}"
    }
}

function text(    part) {
    if (shape == "one-line") repeat("error [", n)
    if (shape == "progress-bar") repeat("\r\033[1mstep\033[0m 12%", n)
    if (shape == "nested-quotes") for (part = 0; part < 100; part++) { repeat("> ", n); print "it crashed" }
    if (shape == "nested-tags") { printf "<html><body>"; repeat("<blockquote><div>a", n); print "<pre>" }
    if (shape == "open-tags") { printf "<html><body>"; repeat("<a <!-- &am", n); print "--><pre>" }
    if (shape == "mail") { print "From: a@b\nContent-Transfer-Encoding: quoted-printable\n"; repeat("words=20and=\n", n) }
    for (part = 0; part < n; part++) {
        if (shape == "solver") printf "%9d %15.8f %15.8f residual %15.8e\n", part, rand(), rand(), rand()
        if (shape == "backtraces") backtrace(part, 3)
        if (shape == "deep-backtraces") backtrace(part, 120)
        if (shape == "own-lines") printf "fabtrace: [rank %d of %d, %s:%d] app died of SIGILL\n", part, n, word(part), part + 1
        if (shape == "messages") printf "./app: error while loading shared libraries: lib%s.so: cannot open shared object file\n", word(part)
        if (shape == "commands") printf "$ export UCX_%s=1\n$ mpirun -n 2 ./%s\n", toupper(word(part)), word(part)
        if (shape == "thread") printf "On Monday, %s wrote:\n> it fails with Open MPI 4.1.%d\nI see a segfault too.\n", word(part), part
        if (shape == "hosts") printf "[%s:%d] wrote /home/%s/out to 10.1.%d.%d\n", word(part), part, word(part + n), part / 250, part % 250
    }
    print ""
    backtrace(n, 3)
}

BEGIN {
    CRASHED = "\"ending\":{\"kind\":\"crashed\"},\"fault\":{\"signal\":\"SIGSEGV\",\"kind\":\"bad-access\"}"
    STOPPED = "\"ending\":{\"kind\":\"stopped\",\"signal\":\"SIGTERM\"}"
    if (shape == "records") for (rank = 0; rank < n; rank++) record(rank, rank % 2 ? STOPPED : CRASHED, "}\n")
    else if (shape == "hung-records") for (rank = 0; rank < n; rank++) record(rank, STOPPED, ",\"active_calls\":[\"MPI_Recv\"]}\n")
    else if (shape == "modules") wide(",\"modules\":[", "{\"name\":\"%s\",\"path\":\"/gone/%s\",\"build_id\":\"00\"}", "]")
    else if (shape == "variables") wide(",\"environment\":{", "\"UCX_%s\":\"%s\"", "}")
    else if (shape == "damaged-record") wide(",\"calls\":[", "{\"call\":\"%s\",\"failed\":\"%s\"}", "")
    else if (shape == "rules") {
        print "component = 'site'"
        for (rule = 0; rule < n; rule++)
            printf "[rule.%s]\nmatch = ['%s is out of order']\nrole = 'symptom'\nsays = 'It broke'\nexamples = ['%s is out of order']\n",
                word(rule), "x" word(rule + 8000), "x" word(rule + 8000)
    } else text()
}
