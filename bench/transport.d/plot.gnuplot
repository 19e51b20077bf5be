set terminal svg size 760,440 font "sans-serif,13" background "white"
set output plot_file
set title "Half a round trip under Open MPI 4 (lower is better)"
set logscale xy
set xlabel "Message size"
set ylabel "Microseconds"
set xrange [6:6e6]
set xtics ("8 B" 8, "64 B" 64, "512 B" 512, "4 KiB" 4096, "64 KiB" 65536, "1 MiB" 1048576, "4 MiB" 4194304)
set grid
set key top left Left reverse
set style data linespoints
plot "btl-tcp" title "Open MPI's TCP" dashtype 2 pointtype 4 linecolor "#d55e00", \
     "ours-tcp" title "fabtrace, TCP" linewidth 2 pointtype 5 linecolor "#d55e00", \
     "btl-vader" title "Open MPI's shared memory" dashtype 2 pointtype 6 linecolor "#0072b2", \
     "ours" title "fabtrace, shared memory" linewidth 2 pointtype 7 linecolor "#0072b2"
