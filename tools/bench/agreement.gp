# Draws agreement.csv. agreement.py sets codecs, time_tolerance and bytes_tolerance.
set terminal pngcairo size 1100,520 font "sans,11" noenhanced
set output "agreement.png"
set datafile separator ","
set multiplot layout 1,2
set logscale xy
set size square
set grid lc "#dddddd"
set border 3
set tics nomirror out
set key top left reverse Left
colours = "#0072b2 #e69f00 #009e73 #cc79a7 #d55e00 #56b4e9"
figure(name, codec, unit) = strcol("codec") eq codec ? column(name) / unit : NaN

do for [panel = 1:2] {
    name = word("seconds bytes_to_target", panel)
    unit = panel == 1 ? 1.0 : 1e6
    tolerance = panel == 1 ? time_tolerance : bytes_tolerance
    unset logscale
    set autoscale
    stats "agreement.csv" using (column("simulated_" . name) / unit) nooutput
    set xrange [STATS_min / 1.5:STATS_max * 1.5]
    set yrange [STATS_min / 1.5:STATS_max * 1.5]
    set logscale xy
    if (panel == 1) {
        set xtics (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20)
        set ytics (0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20)
    } else {
        set xtics autofreq
        set ytics autofreq
    }
    set title panel == 1 ? "Seconds to the target" : "Megabytes to the target"
    set xlabel "real TCP"
    set ylabel "simulator"
    plot "+" using 1:($1 * (1 - tolerance)):($1 * (1 + tolerance)) with filledcurves lc "#d8d8d8" \
             title sprintf("within %g%%", 100 * tolerance), \
         for [i = 1:words(codecs)] "agreement.csv" \
             using (figure("real_" . name, word(codecs, i), unit)):(column("simulated_" . name) / unit) \
             with points pt 2 * i + 3 ps 1.1 lc rgb word(colours, (i - 1) % 6 + 1) title word(codecs, i)
}
unset multiplot
