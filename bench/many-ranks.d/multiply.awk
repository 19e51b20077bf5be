# Given the records of a job in which some ranks crashed and some were stopped, writes those of `ranks` ranks
# to `folder`, `per_host` to a host. The ranks of the seventh and eighth host crash.
/"ending":\{"kind":"crashed"/ { crashed = $0 }
/"ending":\{"kind":"stopped"/ { stopped = $0 }

# Cuts a record around the two places that tell one rank from another.
function cut(record, pieces) {
    sub(/"rank":[0-9]+,"size":[0-9]+,"hosts":[0-9]+,"host":"[^"]*","pid":[0-9]+/, "\n", record)
    sub(/"OMPI_COMM_WORLD_RANK":"[0-9]+"/, "\n", record)
    if (split(record, pieces, "\n") != 3) {
        print "multiply.awk: the records are not as expected" >"/dev/stderr"
        exit 1
    }
}

function write(pieces) {
    identity = sprintf("\"rank\":%d,\"size\":%d,\"host\":\"%s\",\"pid\":%d", rank, ranks, host, 1000 + rank)
    print pieces[1] identity pieces[2] "\"OMPI_COMM_WORLD_RANK\":\"" rank "\"" pieces[3] >file
}

END {
    cut(crashed, failing)
    cut(stopped, other)
    for (rank = 0; rank < ranks; rank++) {
        number = int(rank / per_host) + 1
        if (rank % per_host == 0) {
            close(file)
            host = sprintf("node%02d", number)
            file = folder "/job." host ".jsonl"
        }
        if (number == 7 || number == 8) write(failing); else write(other)
    }
}
