"""The engine for many machines. Each task runs the local engine on a part, and the cluster only moves opaque bytes.

A table is cut into consecutive *parts*, and a task works on one part. Data travels in *pieces*, each labelled with its
part and with a *lane*, which says what table or column it belongs to. A *frame* is the cluster's handle on some pieces.
A task may also send the driver a *note*, which is a small pickled result.
"""
