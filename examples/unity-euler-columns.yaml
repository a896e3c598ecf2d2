# A Unity log without column names or times. Each row holds transform.position and transform.eulerAngles
# of the headset, the left controller and the right controller.
#
#   kinelm run log.txt --convention unity --columns examples/unity-euler-columns.yaml --out out
rate: 50
euler_order: zxy
euler_unit: deg
head: {position: [1, 2, 3], euler: [4, 5, 6]}
left: {position: [7, 8, 9], euler: [10, 11, 12]}
right: {position: [13, 14, 15], euler: [16, 17, 18]}
