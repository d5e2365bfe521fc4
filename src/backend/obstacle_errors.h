/*
 * obstacle_errors.h
 *		The error message for each obstacle, that is, each reason why a tag cannot issue IDs.
 */
#ifndef SEGID_OBSTACLE_ERRORS_H
#define SEGID_OBSTACLE_ERRORS_H

#include "store/obstacle.h"

extern void segid_check_obstacles(const char *tag, const SegidDefinition *definition,
								  SegidObstacles found);
extern void segid_report_obstacle(const char *tag, const SegidDefinition *definition,
								  SegidObstacle obstacle);
extern char *segid_describe_obstacle(SegidObstacle obstacle);

#endif /* SEGID_OBSTACLE_ERRORS_H */
